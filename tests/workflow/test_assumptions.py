from effrob.planning.check import check_config
from effrob.planning.output_manifest import list_inputs
from effrob.spec import paths
from effrob.spec.config import load_config
from effrob.spec.errors import Problems

WORDS = "so this is assumed: interpolation"


def test_what_was_assumed_of_a_model_is_told_everywhere(plan):
    assert WORDS in str(list_inputs(plan(), "main"))
    assert WORDS in "".join(check_config(load_config(), Problems()).warnings)
    for name in ("warnings.txt", "studies/main/warnings.txt", "studies/main/report.html"):
        assert WORDS in (paths.RESULTS / name).read_text(), name
