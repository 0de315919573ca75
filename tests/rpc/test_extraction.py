"""From the scan's passages to candidates, against the real server."""


def test_hyphenated_anchor_is_joined_and_located_at_its_first_line(client):
    text = "Rain fell.[2] So Ann com-\nposed a song and then she start-\ned reading the ﬁrst book."
    (candidate,) = client.extract(text)
    assert (
        candidate.sentence == "So Ann composed a song and then she started reading the first book."
    )
    assert (candidate.anchor.text, candidate.source["line"]) == ("started", 2)


def test_lone_surrogate_skips_only_its_sentence(client):
    skips = []
    text = "Ada started a novel.\nBo began \udc81 a song. Cy finished the soup."
    candidates = client.extract(text, on_skip=skips.append)
    assert [candidate.object.text for candidate in candidates] == ["novel", "soup"]
    assert [(skip.source["line"], "lone surrogate" in skip.reason) for skip in skips] == [(2, True)]
