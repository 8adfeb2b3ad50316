"""CARB's latencies, from files, pipes and commands."""

import os
from contextlib import closing

import pytest

from jouletrace.collector.governing.latency_feed import FileFeed, command_feed
from jouletrace.collector.knobs.knob import wait_until
from jouletrace.models.errors import UserError


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_old_lines_are_skipped_and_a_line_counts_once_it_is_whole(tmp_path):
    (path := tmp_path / "feed").write_text("not a number\n7\n12")
    with closing(FileFeed(path)) as feed:
        assert feed() == []
        append(path, "3.5\r\n\n4e2\n9")
        assert feed() == [123.5, 400]
        assert feed() == []


def test_a_file_may_come_later_be_emptied_and_be_replaced(tmp_path):
    with closing(FileFeed(path := tmp_path / "feed")) as feed:
        assert feed() == []
        path.write_text("100\n200\n")
        assert feed() == [100, 200]
        path.write_text("3\n")
        assert feed() == [3]
        append(path, "4\n")
        path.rename(tmp_path / "rotated")
        path.write_text("50\n60\n")
        assert feed() == [4, 50, 60]


def test_a_named_pipe_outlasts_its_writers(tmp_path):
    os.mkfifo(path := tmp_path / "feed")
    with closing(FileFeed(path)) as feed:
        for latency_us in (5, 6):
            assert feed() == []
            # More than a pipe holds by default.
            append(path, f"{latency_us}\n" * 100_000)
            assert feed() == [latency_us] * 100_000


@pytest.mark.parametrize("text", ["12 us\n", "nan\n", "inf\n", "-3\n", "0\n", "7" * 5000])
def test_a_bad_line_is_named(tmp_path, text):
    (path := tmp_path / "feed").write_text("1\n")
    with closing(FileFeed(path)) as feed, pytest.raises(UserError, match="feed:3: expected a lat"):
        append(path, f"2\n{text}")
        feed()


def test_a_command_that_ends_is_an_error_with_its_last_words(tmp_path):
    script = "echo 42; until [ -e go ]; do sleep 0.01; done; echo no route >&2"
    with command_feed(["sh", "-c", script], tmp_path) as feed:
        assert wait_until(lambda: feed() == [42], 60)
        (tmp_path / "go").touch()
        with pytest.raises(UserError, match="sh has ended: 'no route'"):
            wait_until(feed, 60)
