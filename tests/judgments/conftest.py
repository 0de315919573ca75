from tests.judgments.support import write_file  # noqa: F401
