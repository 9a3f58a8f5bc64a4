"""Loading stored studies."""

import pytest

from tbmodel.artifacts.study import STUDY_FORMAT, load_study
from tests.support.environment import REPOSITORY_ROOT


@pytest.mark.parametrize("version", range(1, STUDY_FORMAT.version + 1))
def test_load_study_reads_every_format(version):
    study = load_study(REPOSITORY_ROOT / f"tests/data/fixtures/study-format-{version}")
    assert len(study.candidates) == 7
    assert study.flow.used == 200
    assert study.candidates[0].auc.value == pytest.approx(0.58196, abs=1e-5)
