"""Training and evaluation of the heads that `rank` uses. See docs/ranking.md."""
