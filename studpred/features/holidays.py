"""The days on which nobody is expected."""

from datetime import date, timedelta

from studpred.settings import Settings


def list_holiday_dates(settings: Settings) -> list[date]:
    return [
        holiday.start_date + timedelta(days=day)
        for holiday in settings.campus.holidays
        for day in range((holiday.end_date - holiday.start_date).days + 1)
    ]
