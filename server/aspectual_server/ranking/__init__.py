"""Classification of premises and prediction of covert events. See docs/ranking.md."""
