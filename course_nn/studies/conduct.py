"""Carry a study out: choose each arm's learning rate, then run every arm on every seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from course_nn.config.compose import vary
from course_nn.config.schema import Config
from course_nn.records import fingerprint
from course_nn.records.run import ENDED, Run
from course_nn.records.study import StudyFolder
from course_nn.reports import terminal
from course_nn.studies.arms import Arm
from course_nn.studies.launch import launch
from course_nn.studies.monitor import watching
from course_nn.studies.stacking import Job


@dataclass
class Conductor:
    folder: StudyFolder
    hydra_overrides: Sequence[str]

    def conduct(self, arms: list[Arm], seeds: Sequence[int]) -> None:
        self._user_files = {arm.name: fingerprint.of_user_files(arm.config) for arm in arms}
        self._choose_rates([arm for arm in arms if arm.rates], seed=max(seeds) + 1000)
        jobs = []
        for seed in seeds:  # seed by seed, so that the first runs predict the time of the rest
            for arm in arms:
                jobs.append(
                    self._job(arm, f"seed={seed}", arm.config.model_copy(update={"seed": seed}))
                )
                arm.runs[seed] = jobs[-1][0]
        self.folder.set_aside_all_but([run for run, _ in jobs])
        self._finish(jobs, "runs")

    def _choose_rates(self, arms: list[Arm], seed: int) -> None:
        """On validation data, with a seed that no claim is judged on."""
        trials = {
            arm.name: [
                self._job(
                    arm, f"lr={lr}", vary(arm.config, [f"optimizer.lr={lr}", f"seed={seed}"]), True
                )
                for lr in arm.rates
            ]
            for arm in arms
        }
        self._finish([job for jobs in trials.values() for job in jobs], "learning-rate trials")
        for arm in arms:
            arm.config = min(trials[arm.name], key=lambda job: _badness(job[0]))[1]

    def _job(self, arm: Arm, label: str, config: Config, tuning: bool = False) -> Job:
        run = self.folder.run(arm.folder, label, tuning)
        mark = fingerprint.of_run(config, self._user_files[arm.name])
        self.folder.prepare(run, config, {"arm": arm.name, "fingerprint": mark})
        return run, config

    def _finish(self, jobs: list[Job], what: str) -> None:
        unended = [(run, config) for run, config in jobs if run.status not in ENDED]
        if jobs:
            done = len(jobs) - len(unended)
            terminal.say(
                f"{what.capitalize()}: {len(jobs)}" + (f", {done} already done." if done else ".")
            )
        for run, _ in unended:
            run.result.path.unlink(missing_ok=True)  # or an old failure would be reported again
        if unended:
            with watching([run for run, _ in unended], what):
                launch(unended, self.hydra_overrides, self.folder.launcher)


def _badness(run: Run) -> tuple[float, float]:
    metrics = run.result.read().get("metrics", {})
    loss = metrics.get("val_loss")
    return -(metrics.get("val_accuracy") or 0), math.inf if loss is None else loss
