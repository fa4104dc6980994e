"""The alerts' calendar in promtool, against the time zone database and the NYSE's holiday rules."""

import json
import re
import subprocess
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from pandas.tseries import holiday

from tests.ops.programs import program
from tests.ops.prometheus import ALERTS
from tests.support.data import ROOT

NEW_YORK = ZoneInfo("America/New_York")
RULES = "groups:\n" + ALERTS[ALERTS.index("  - name: tickgate-trading-hours") :]
YEARS = [int(year) for year in re.findall(r'date=~"(\d{4})\(', RULES)]
DAY = timedelta(days=1)
CLOSED = -1


class Nyse(holiday.AbstractHolidayCalendar):
    rules = (
        holiday.Holiday("New Year", month=1, day=1, observance=holiday.sunday_to_monday),
        holiday.USMartinLutherKingJr,
        holiday.USPresidentsDay,
        holiday.GoodFriday,
        holiday.USMemorialDay,
        holiday.Holiday("Juneteenth", month=6, day=19, observance=holiday.nearest_workday),
        holiday.Holiday("Independence Day", month=7, day=4, observance=holiday.nearest_workday),
        holiday.USLaborDay,
        holiday.USThanksgivingDay,
        holiday.Holiday("Christmas", month=12, day=25, observance=holiday.nearest_workday),
    )


HOLIDAYS = set(Nyse().holidays(date(YEARS[0], 1, 1), date(YEARS[-1], 12, 31)).date)


def closes_early(day):
    after_thanksgiving = day.month == 11 and day - DAY in HOLIDAYS
    return after_thanksgiving or (day.month, day.day) in [(7, 3), (12, 24)]


def seconds_open(moment):
    day = moment.date()
    close = time(13) if closes_early(day) else time(16)
    if day.weekday() > 4 or day in HOLIDAYS or not time(9, 30) <= moment.time() < close:
        return CLOSED
    return (moment - at(day, "09:30")).total_seconds()


def at(day, clock, zone=NEW_YORK):
    return datetime.combine(day, time.fromisoformat(clock), zone)


def days(first_year, last_year):
    day = date(first_year, 1, 1)
    while day.year <= last_year:
        yield day
        day += DAY


def check(folder, expression, expected, rules=RULES):
    """`expected` has the value of `expression` at each moment. promtool's clock starts in 1970, so
    the rules read theirs from a series, which has one of these moments each minute."""
    (folder / "rules.yml").write_text(rules.replace("vector(time())", "sum(clock)"))
    clock = " ".join(str(moment.timestamp()) for moment in expected)
    queries = [
        {
            "expr": f"sum({expression}) or vector({CLOSED}) # at {moment}",
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": "{}", "value": value}],
        }
        for minute, (moment, value) in enumerate(expected.items())
    ]
    series = [{"series": "clock", "values": clock}]
    case = {"interval": "1m", "input_series": series, "promql_expr_test": queries}
    (folder / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [case]}))
    subprocess.run([program("promtool"), "test", "rules", "test.yml"], cwd=folder, check=True)


def test_the_clock_changes_when_new_yorks_does(tmp_path):
    # In eleven years, March and November begin on every day of the week.
    edges = [
        at(day, clock, ZoneInfo("UTC"))
        for day in days(2026, 2036)
        if day.weekday() == 6 and (day.month, day.day // 15) in [(3, 0), (10, 1), (10, 2), (11, 0)]
        for clock in ("05:59:59", "06:00", "06:59:59", "07:00")
    ]
    expected = {
        m: m.timestamp() + m.astimezone(NEW_YORK).utcoffset().total_seconds() for m in edges
    }
    check(tmp_path, "tickgate:market_clock_seconds", expected)


def test_the_market_is_open_when_the_nyse_is(tmp_path):
    moments = []
    for day in days(YEARS[0], YEARS[-1]):
        moments.append(at(day, "15:59:59"))
        clock_changes = at(day, "12:00").utcoffset() != at(day - 3 * DAY, "12:00").utcoffset()
        if clock_changes or closes_early(day) or day in HOLIDAYS:
            edges = "09:29:59", "09:30", "12:59:59", "13:00", "16:00"
            moments += [at(day, clock) for clock in edges]
    check(tmp_path, "tickgate:market_open_seconds", {m: seconds_open(m) for m in moments})


def test_the_reminder_comes_a_month_before_the_holidays_end():
    assert f"tickgate:market_date >= {YEARS[-1]}1201\n" in RULES


def test_the_documented_hours_for_futures(tmp_path):
    page = (ROOT / "docs/operations.md").read_text()
    rule = re.search(r"```yaml\n(- record: tickgate:futures_open_seconds.*?)```", page, re.DOTALL)
    rules = RULES + "".join(f"      {line}\n" for line in rule[1].splitlines())
    sunday = date(2027, 3, 14)
    expected = {
        at(sunday - DAY, "19:00"): CLOSED,
        at(sunday, "17:59"): CLOSED,
        at(sunday, "18:01"): 60,
        at(sunday + DAY, "03:00"): 9 * 3600,
        at(sunday + DAY, "17:00"): CLOSED,
        at(sunday + 5 * DAY, "16:00"): 22 * 3600,
        at(sunday + 5 * DAY, "18:01"): CLOSED,
    }
    check(tmp_path, "tickgate:futures_open_seconds", expected, rules)
