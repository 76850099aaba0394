"""The command-risk and live reply-check plans pass on the example, and fail when it is broken."""

import shutil

import pytest

from tests.support import REPOSITORY, Project


@pytest.fixture
def example(tmp_path):
    for folder in ("plans", "lib", "example", "env"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    shutil.copy(REPOSITORY / "pyproject.toml", tmp_path)
    return Project(tmp_path)


def judged(example, plan, file=None, old="", new=""):
    if file:
        source = (example.root / file).read_text()
        assert old in source
        (example.root / file).write_text(source.replace(old, new))
    return example.run(plan)


def test_both_pass_with_no_optional_extra(example):
    example.write("conftest.py", "import sys; sys.modules.update(onnxruntime=None, coremltools=None, onnx=None)")
    record = example.run("30", "32", "--require-verdict")
    assert (record["verdict"], len(record["checks"])) == ("pass", 5)
    [saved] = record["observations"]
    assert saved["value"] > 0


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("re.search(", "False and re.search(", "counted: c"),
        ('"bayes-1"}', '"bayes-1"} if "rm" not in text else 0', "fallback rate"),
    ],
    ids=["no rules", "the model often fails"],
)
def test_command_risk_fails_when_broken(example, old, new, said):
    check = judged(example, "30", "example/command_risk.py", old, new)["checks"][0]
    assert check["outcome"] == "fail"
    assert said in check["detail"]


def test_a_reply_check_that_is_down_passes_nothing(example):
    record = judged(example, "32", "example/reply_service.py", "send_response(200)", "send_response(403)")
    assert [check["outcome"] for check in record["checks"]] == ["fail"] * 3
    assert "HTTP 403" in record["checks"][0]["detail"]
