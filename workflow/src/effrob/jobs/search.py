"""The job that searches for near-duplicates. It repeats no search, and hashes no image twice."""

from itertools import groupby

from effrob.duplicates.search import Searcher
from effrob.duplicates.stored import miniatures_of
from effrob.planning import steps
from effrob.spec.duplicates import Search, matches_path
from effrob.spec.files import read_record, write_record
from effrob.spec.plan import Plan
from effrob.store.task_status import Tracker


def search_sets(plan: Plan, threads: int) -> None:
    step = steps.search_step(plan)
    with Tracker(steps.task_key(*step), plan.run, steps.log(*step)):
        found = {search.key: read_record(matches_path(search.key)) for search in plan.searches.own}
        pending = [search for search in plan.searches.own if found[search.key] is None]
        for (other, in_training), searches in groupby(pending, _where):
            sets = plan.trainsets if in_training else plan.testsets
            theirs, others = miniatures_of(sets[other], threads)
            searcher = Searcher(others, threads)
            for search in searches:
                ours, images = miniatures_of(plan.testsets[search.testset], threads)
                found[search.key] = [
                    (bytes(ours[row]).hex(), bytes(theirs[other_row]).hex(), round(score, 4))
                    for row, other_row, score in searcher.best(images)
                ]
                write_record(matches_path(search.key), found[search.key])
            del searcher, others  # before the next set is read
        write_record(plan.searches.file, found)


def _where(search: Search) -> tuple[str, bool]:
    return search.other, search.in_training
