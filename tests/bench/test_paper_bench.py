import csv
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from footage import run_cli

from retrail import BadInput
from retrail.bench.paper import experiments, running
from retrail.bench.paper.claims import CLAIMS, Claim, judge, verdict
from retrail.bench.paper.experiments import FOLLOW, HOME, plan
from retrail.bench.paper.learned import LearnedPolicy, open_controller
from retrail.bench.paper.methods import Methods, can_do
from retrail.bench.paper.running import Bench
from retrail.bench.paper.servoing import matched
from retrail.bench.policies import make_policy
from retrail.bench.route.paper import PaperRow
from retrail.sim.four_actions import STAY
from retrail.sim.retracing import Attempt, Conditions
from retrail.train.rpf.designs import DESIGNS
from retrail.train.rpf.features import SHIPPED

BENCH = Bench(Methods(), tuning=True)
POLICIES = """
print("loading")

class Replay:
    picture_size = (32, 24)

    def __init__(self, demonstration):
        self.actions = iter(demonstration.actions)

    def act(self, image):
        assert image.shape == (24, 32, 3)
        print("thinking")
        return next(self.actions)

class Wordy:
    def act(self, image):
        return "forward"

class Needy(Replay):
    def __init__(self, true_pose):
        pass
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """A user's module in the current folder."""
    (tmp_path / "my_policies.py").write_text(POLICIES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield "my_policies"
    sys.modules.pop("my_policies", None)


def cell(capsys, *arguments):
    code, printed, said = run_cli(capsys, "bench", "paper", "--json", "--quick", "--method", *arguments)
    assert code == 0, said
    return json.loads(printed)


@pytest.mark.parametrize("task", ["follow", "home"])
def test_the_shipped_rpf_does_what_open_loop_cannot(capsys, task):
    rpf, blind = (cell(capsys, name, "--task", task, "--trials", 10) for name in ("rpf", "open-loop"))
    assert rpf["success"] >= 0.7 and rpf["spl"] > blind["spl"]
    assert rpf["distance"] < 0.1 < blind["distance"]


def test_a_plain_install_runs_the_shipped_methods():
    script = """import atexit, sys
atexit.register(lambda: print(sorted({"torch", "onnx", "pycolmap"} & set(sys.modules))))
from retrail.cli import main; main("bench paper --method rpf --task home --trials 1 --json".split())"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=280)
    assert run.returncode == 0, run.stderr
    figures, extras = map(json.loads, run.stdout.replace("'", '"').splitlines())
    assert (figures["trials"], extras) == (1, [])


def test_every_learned_method_is_shipped_with_an_equal_budget():
    budgets = {}
    for name, design in DESIGNS.items():
        training = open_controller(SHIPPED / f"{name}.onnx").about["training"]
        budgets.setdefault(design.diet.budget_share, set()).add((training["routes"], training["updates"]))
    assert [len(alike) for alike in budgets.values()] == [1, 1]


def test_synthesis_follows_a_path_that_was_never_shown():
    """Half the way home: it must stop where no demonstration did."""
    stopped_near = []
    for seed in BENCH.seeds(4):
        whole = BENCH.trial(HOME, seed)
        shown = whole.demonstration()
        half = replace(shown, path=shown.path[:16], actions=np.append(shown.actions[:15], STAY))
        policy = LearnedPolicy(SHIPPED / "rpf-synthesis-odometry.onnx", half)
        attempt = Attempt(whole).run(lambda attempt, policy=policy: policy.act(attempt.picture()))
        stopped_near.append(attempt.stayed and np.hypot(*(attempt.robot.pose - whole.path[15])[:2]) < 0.8)
    assert sum(stopped_near) >= 2


def test_retrail_meets_the_route_benchmarks_trials():
    seed = BENCH.seeds(1)[0]
    (_, record), (_, blind) = BENCH.run({("retrail", HOME): 1, ("open-loop", HOME): 1}, None, 1)
    row = PaperRow("generated", home=True).trial(None, None, seed)
    assert (record["distance"], blind["success"]) == (pytest.approx(row["distance"]), row["open_loop"])


@pytest.mark.parametrize("name", ["visual-servoing", "reconstruction"])
def test_the_classical_baselines_retrace_a_short_route(name):
    if name == "reconstruction":
        pytest.importorskip("pycolmap")
    trials = (BENCH.trial(Conditions(noise=0.1, steps=12), seed) for seed in range(1_000_015, 1_000_040, 5))
    assert any(Methods().attempt(name, trial).score()["success"] for trial in trials)  # matching differs among CPUs


def test_matching_needs_a_mutual_and_distinct_neighbour():
    first, second = np.array([[0.0, 0], [10, 0], [0.5, 0]]), np.array([[10.0, 1], [10, -1], [0, 0.1]])
    assert matched(first, second).tolist() == [[0, 2]]


def test_a_users_policy_is_scored_on_the_same_trials(capsys, mine, tmp_path):
    own, same, other = (
        cell(capsys, name, "--task", "home", "--trials", 3, "--seed", seed)["distance"]
        for name, seed in ((f"{mine}:Replay", 7), ("open-loop", 7), ("open-loop", 8))
    )
    assert own == same != other
    assert type(make_policy(f"{tmp_path}/{mine}.py:Wordy", "act", camera=None)).__name__ == "Wordy"
    with pytest.raises(BadInput, match="no method step"):
        make_policy(f"{mine}:Wordy")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--method rfp", "rpf-no-memory"),
        ("--method visual-servoing --task home", "not made for homing"),
        ("--method rpf --noise nan", "from 0 to 1"),
        ("--method rpf --models .", "no RPF models"),
        ("--method rpf --scene none.glb", "none.glb"),
        ("--task home", "--method"),
        ("--method nowhere:Policy", "Cannot import nowhere"),
        ("--method my_policies:Replayer", "Replay, Wordy"),
        ("--method my_policies:Wordy", "answered 'forward'"),
        ("--method my_policies:Needy", "may ask for: demonstration"),
    ],
)
def test_bad_input_is_answered_with_its_cause(capsys, mine, arguments, cause):
    code, printed, said = run_cli(capsys, "bench", "paper", "--trials", 1, *arguments.split())
    assert (code, printed) == (2, "") and cause in said


def test_a_scene_of_ones_own(capsys, data):
    scene = data / "maps" / "willow-2010-02-18-0.10.yaml"
    assert cell(capsys, "teacher", "--scene", scene, "--trials", 2)["success"] == 1
    assert (
        cell(capsys, "teacher", "--trials", 2)["spl"] != cell(capsys, "teacher", "--scene", scene, "--trials", 2)["spl"]
    )


def test_the_plan_covers_every_claim_and_every_method_can_do_its_task():
    assert all(cell in plan() for claim in CLAIMS for cell in claim.more + claim.less)
    assert all(can_do(name, conditions.home) for name, conditions in plan(trials=1))
    assert plan()["rpf", FOLLOW] == plan()["rpf", HOME] == 500


def test_claims_are_judged_on_shared_trials():
    def trials(outcomes):
        return [{"seed": seed, "success": outcome} for seed, outcome in enumerate(outcomes)]

    results = {"a": trials([1] * 40 + [0] * 60), "b": trials([0, 1] * 20), "c": trials([1] * 39 + [0])}
    assert judge(Claim("", ["a"], ["b"]), results)["difference"]["value"] == 0.5
    said = [verdict(judge(Claim("", [more], [less]), results)) for more, less in ("ab", "ba", "ac")]
    assert not judge(Claim("", ["a"], ["b"]), {"a": trials([1] * 8), "b": trials([0] * 7 + [1])})["clear"]
    assert said == ["holds", "does not hold", "holds, within chance"]
    assert verdict(judge(Claim("", ["c"], ["a"], within=0.2), results)) == "holds"


def test_an_interrupted_report_resumes(capsys, mine, monkeypatch, tmp_path):
    names, ran, scores = ("rpf", "open-loop", "rpf-no-memory", f"{mine}:Replay"), [], Bench._scores
    small = {(name, at): 2 for name in names for at in (FOLLOW, experiments.NOISE.points[-1])}

    def counted(self, group, seed):
        ran.append(seed)
        if len(ran) == 2:
            raise KeyboardInterrupt
        return scores(self, group, seed)

    monkeypatch.setattr(experiments, "plan", lambda *_, **__: small)
    monkeypatch.setattr(running.Bench, "_scores", counted)
    command = "bench", "paper", "--quick", "--workers", 1, "--folder", "out", "--json"
    assert run_cli(capsys, *command)[0] != 0 and not (tmp_path / "out" / "report.html").exists()
    code, printed, _ = run_cli(capsys, *command)
    assert code == 0 and len(json.loads(printed)["cells"]) == 8
    assert [seed - ran[0] for seed in ran] == [0, 1, 1, 0, 1]  # the user's policy runs on its own
    page, rows = (
        (tmp_path / "out/report.html").read_text("utf-8"),
        (tmp_path / "out/trials.csv").read_text().splitlines(),
    )
    assert page.count("data:image/png") == 3 and "Following: visual memory helps" in page and names[-1] in page
    assert sorted(row["method"] for row in csv.DictReader(rows)) == sorted(names * 4)


def test_a_strangers_report_is_not_overwritten(capsys, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    code, _, said = run_cli(capsys, "bench", "paper", "--quick", "--folder", tmp_path)
    assert code == 2 and "--force" in said and (tmp_path / "report.html").read_text() == "mine"
