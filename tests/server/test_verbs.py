from aspectual_server.verbs import DEFAULT_LEMMAS, DEFAULT_VERBS, inflect_lemmas


def test_default_forms_are_those_of_lemminflect():
    forms = [item for lemma in DEFAULT_LEMMAS for item in inflect_lemmas((lemma,)).forms.items()]
    assert list(DEFAULT_VERBS.forms.items()) == forms
