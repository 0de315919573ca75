import pytest

from aspectual import studies
from aspectual.errors import InputError
from aspectual.studies import participants
from aspectual.studies.judgments import list_judgments, list_replaced_judgments
from tests.studies.support import build_prolific_link, invoke_cli

SECRET = "a-thing-that-only-they-wrote"


def read_all_bytes(directory):
    return b"".join(path.read_bytes() for path in directory.iterdir())


@pytest.mark.parametrize("name", ["rater-001", "the-leavers-id"])
def test_withdrawal_erases_rater_and_reopens_slots(create_study, serve_study, tmp_path, name):
    context, open_session = serve_study(create_study("--raters=2"))
    directory, link = context.study.directory, build_prolific_link(context, "the-leavers-id")
    leaver = open_session(link).pass_test().submit_answer("entail", interpretation=SECRET)
    leaver.get("/last").submit_answer("neutral").submit_answer("entail")
    open_session().pass_test().answer_all()
    studies.export(directory, tmp_path / "out", columns="interpretation")

    output = invoke_cli("study", "withdraw", directory, name, "--yes")
    assert "withdrawn: 1. Answers erased: 2. Slots reopened: 2" in output
    assert list_replaced_judgments(context.study) == []
    assert "You have been withdrawn" in leaver.submit_answer("entail").page
    assert "You have been withdrawn" in open_session(link).page
    assert "You have answered 4 items" in open_session().pass_test().answer_all().page
    assert {judgment.rater for judgment in list_judgments(context.study)} == {2, 3}
    studies.export(directory, tmp_path / "out", columns="interpretation", force=True)
    for text in (SECRET, "the-leavers-id"):
        assert text.encode() not in read_all_bytes(directory) + read_all_bytes(tmp_path / "out")
    assert studies.status(directory)[1].rows == [(0, 0, 2, 0, 1)]
    assert "withdr" in invoke_cli("agree", directory)


def test_withdrawal_requires_confirmation_and_known_names(create_study, serve_study):
    context, open_session = serve_study(create_study())
    open_session().pass_test().submit_answer("entail")
    assert "Erase all data of rater-001?" in invoke_cli(
        "study", "withdraw", context.study.directory, "rater-001", fails=True
    )
    with pytest.raises(InputError, match="no rater is called 'rater-002'"):
        studies.withdraw(context.study.directory, ["rater-001", "rater-002"])
    assert len(list_judgments(context.study)) == 1


def test_withdrawal_rejects_ambiguous_name(create_study, serve_study):
    context, open_session = serve_study(create_study())
    open_session(context.researcher_link).post(name="Ann")
    open_session(build_prolific_link(context, "ann")).start_test()
    with pytest.raises(InputError, match="could be any of"):
        studies.withdraw(context.study.directory, "ANN")


def test_failed_withdrawal_is_rolled_back(create_study, serve_study):
    context, open_session = serve_study(create_study())
    open_session().pass_test().submit_answer("entail")
    context.study.connection.execute(
        "CREATE TRIGGER broken BEFORE INSERT ON slots BEGIN SELECT RAISE(ABORT, 'full'); END"
    )
    before = list(context.study.connection.iterdump())
    assert "check the disk" in invoke_cli(
        "study", "withdraw", context.study.directory, "rater-001", "--yes", fails=True
    )
    assert list(context.study.connection.iterdump()) == before


def test_unopened_invitation_is_not_reported_as_withdrawn_rater(create_study, serve_study):
    context, open_session = serve_study(create_study())
    open_session().pass_test().answer_all()
    open_session(context.researcher_link).post(name="Ann")
    link = context.get_private_link(participants.list_raters(context.study)[1])
    assert studies.withdraw(context.study.directory, "ann").raters == ["rater-002"]
    assert "withdr" not in invoke_cli("agree", context.study.directory)
    assert "no longer valid" in open_session(link).page
