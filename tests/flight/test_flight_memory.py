"""What the pilot makes of its last few views, and of a way that stalls."""

import numpy as np
import pytest

from retrail.flight.itinerary import RETRIES, RETRY_AFTER_S, Errand, Itinerary
from retrail.flight.models import Scan
from retrail.flight.reckoning import Reckoner
from retrail.flight.sightings import FAINT, FIRM, SUSPECTED
from retrail.flight.surroundings import Surroundings
from retrail.flight.view import BEARINGS

SEEN = np.abs(BEARINGS) < 0.7


def scan(cautious_m=6.0, likely_m=6.0):
    """Open air, but for what is straight ahead."""
    distances_m = np.full((2, 3, len(BEARINGS)), 6, np.float32)
    distances_m[..., np.abs(BEARINGS) < 0.1] = np.reshape([cautious_m, likely_m], (2, 1, 1))
    return Scan(*distances_m, SEEN)


def after_flying(*scans):
    """Each scan is taken half a metre further on."""
    reckoner = Reckoner(1.0)
    surroundings, reckoner.elapsed_s = Surroundings(reckoner, 0.0), 0.1
    for each in scans:
        reckoner.at += 0.5
        surroundings.see(each)
    return surroundings


def grades_at(surroundings, ahead_m):
    return set(surroundings.grades[np.abs(surroundings.points - ahead_m) < 0.15].tolist())


def test_a_suspicion_is_faint_only_where_an_earlier_view_saw_free_air():
    assert grades_at(after_flying(scan(), scan(cautious_m=1.0)), 1.0) == {FAINT}
    assert grades_at(after_flying(scan(1.0, 6.0), scan(cautious_m=1.0)), 1.0) == {SUSPECTED}


def test_a_thing_that_steps_into_air_seen_free_is_heeded_at_once():
    assert grades_at(after_flying(scan(), scan(), scan(1.0, 1.0)), 1.0) == {FIRM}


def test_a_thing_seen_from_afar_is_kept_when_a_close_view_misses_it():
    assert grades_at(after_flying(scan(1.5, 1.5), scan(), scan()), 0.5) == {FIRM}


def test_air_beside_the_view_is_suspected_until_it_has_been_seen():
    assert (after_flying(scan()).grades == SUSPECTED).any()
    assert not (after_flying(scan(), scan()).grades == SUSPECTED).any()


def test_at_a_hairpin_the_drone_is_not_sent_across_to_the_far_side():
    line = Itinerary(Reckoner(1.0), np.array([(0.6, 0, 0), (0.6, 0.9, 0), (-4, 0.9, 0)]), 1.0).wish().line
    assert line[-1].real == pytest.approx(0.6)


def test_a_stalled_errand_goes_back_for_a_few_more_tries_and_then_stays():
    reckoner = Reckoner(1.0)
    errand, reckoner.elapsed_s, places = Errand(reckoner, np.array([(9.0, 0, 0)]), 1.0), 0.1, []
    for _ in range(round(10 * (RETRIES + 3) * (RETRY_AFTER_S + 3))):
        line = errand.wish().line
        reckoner.at = complex(min(reckoner.at.real + 0.1 * np.sign(line[-1].real), 4))  # a wall stands at 4 m
        places.append(reckoner.at.real)
    assert np.count_nonzero(np.diff((np.array(places) < 3.5).astype(int)) == 1) == RETRIES
    assert places[-1] == 4 and not errand.arrived
