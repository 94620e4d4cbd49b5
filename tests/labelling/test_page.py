"""The page, in a real browser."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import judgecal
from tests.helpers import codes, outputs
from tests.labelling.visitors import (
    TWO_IMAGES,
    Visitor,
    draw,
    draw_criteria,
    draw_next_release,
    draw_pairs,
    lines,
    saved,
    type_in,
)

pytestmark = pytest.mark.slow

HOSTILE = (
    "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"
    "![x](/picture.png) [y](javascript:document.title='run') <javascript:alert(1)>"
)
HIDES_SOMETHING = """() => [...document.querySelectorAll('html, main, main *')].filter(
    (e) => e.clientWidth && (e.scrollWidth > e.clientWidth + 1
        || (e.closest('main') && getComputedStyle(e).overflowY !== 'visible'))).length"""


@pytest.fixture
def tab(browser):
    """Open a tab, and give a name if there is one. No script may fail in it."""
    context, errors = browser.new_context(), []
    context.on("weberror", lambda error: errors.append(error.error))

    def open_(url, name="first"):
        page = context.new_page()
        page.goto(url)
        expect(page.locator("#name")).to_be_focused()
        if name is not None:
            page.keyboard.type(name + "\n")
            expect(page.locator("#progress")).to_contain_text("done")
        return page

    yield open_
    context.close()
    assert not errors


@pytest.fixture
def command():
    """Start the command, and return the process and its address."""
    started = []

    def start(port=0):
        line = [sys.executable, "-u", "-m", "judgecal", "label", "s.csv", "--no-browser"]
        line += ["--port", str(port), "--rubric", "helpfulness"]
        started.append(subprocess.Popen(line, stdout=subprocess.PIPE, text=True))
        return started[-1], re.search(r"http\S+", started[-1].stdout.readline())[0]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def port_of(url):
    return urlsplit(url).port


def at(page, number):
    """Wait for a screen, or with `None` for the end."""
    expect(page.locator("#place")).to_have_text(re.compile(f"^{number} of") if number else "")


def enter(page, keys, then):
    page.keyboard.type(keys)
    at(page, then)


def press(page, key, then):
    page.keyboard.press(key)
    at(page, then)


def test_label_by_keyboard_through_a_kill_and_audit(tab, command):
    draw()
    server, url = command()
    page = tab(url)
    assert "Pass if" in page.inner_text("#rubric")
    with pytest.raises(judgecal.InputError, match="being labelled already"):
        judgecal.label("s.csv", browser=False)
    enter(page, "p", 2)
    enter(page, "s", 3)
    server.kill()
    server.wait()
    page.keyboard.type("npass or fail?\np")
    expect(page.locator("#error")).to_contain_text("Not saved")
    with Path("s.labels.jsonl").open("a") as journal:
        journal.write('{"version": 2, "task": "t')
    type_in(3, label="pass")

    _, url = command(port_of(url))
    page.keyboard.type("p")
    expect(page.locator("#error")).to_contain_text("Open the new address")
    expect(page.locator(".note")).to_have_value("pass or fail?")
    page = tab(url)
    enter(page, "npass or fail?\np", None)
    expect(page.locator("#texts")).to_contain_text("All done")
    assert "pass or fail?" in Path("s.labels.jsonl").read_text()
    assert "Cut off" in tab(url, None).inner_text("#notices")
    for labels in ("s.csv", "s.labels.jsonl"):
        audit = judgecal.audit("v.csv", labels)
        assert (audit.n_labelled, audit.judges[0].n_disagreements) == (3, 0)
        assert {"skipped_labels", "torn_journal"} <= {*codes(audit)}


def test_move_freely_and_change_anything(tab, serve):
    draw()
    page = tab(serve().url)
    enter(page, "p", 2)
    enter(page, "f", 3)
    page.keyboard.type("nask about this")
    page.click("#forward")
    at(page, 4)
    page.keyboard.press("l")
    expect(page.locator("#lines button").nth(2)).to_contain_text("ask about this")
    enter(page, "pass\n", 1)
    expect(page.locator(".given")).to_have_text("pass")
    page.keyboard.type("fnon second thought\n")
    expect(page.locator("#saved")).to_contain_text("the note for number 1")
    press(page, "ArrowRight", 2)
    expect(page.locator(".given")).to_have_text("fail")

    page.reload()
    at(page, 3)
    expect(page.locator(".note")).to_have_value("ask about this")
    press(page, "ArrowLeft", 2)
    page.keyboard.press("c")
    expect(page.locator("#progress")).to_have_text("1 of 4 done, 1 by you")
    press(page, "ArrowLeft", 1)
    expect(page.locator(".note")).to_have_value("on second thought")
    audit = judgecal.audit("v.csv", "s.csv")
    assert (audit.n_labelled, audit.judges[0].n_disagreements) == (1, 1)


def test_a_transcript_can_be_read(tab, serve):
    code = "def f():\n    return '" + "x" * 400 + "'"
    call = {"id": "1", "function": {"name": "write", "arguments": {"code": code}}}
    messages = [
        {"role": "user", "content": "مرحبا، كيف حالك؟"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "written\n" * 200},
        {"role": "assistant", "content": f"It is **done**:\n\n```python\n{code}\n```"},
    ]
    draw(outputs(1).assign(output=[messages]))
    page = tab(serve().url)
    call, result = (page.locator(f".exchange .{part}") for part in ("call", "result"))
    assert "assistant calls write" in call.inner_text()
    assert "def f():\n        return" in call.inner_text()
    assert call.bounding_box()["y"] == result.bounding_box()["y"]
    expect(page.locator(".by-user .written")).to_have_css("direction", "rtl")
    expect(page.locator(".output strong")).to_have_text("done")
    expect(page.locator(".output pre code")).to_have_css("font-family", re.compile("monospace"))
    assert page.inner_text(".output pre").strip() == code
    for width in (1280, 380):
        page.set_viewport_size({"width": width, "height": 700})
        assert not page.evaluate(HIDES_SOMETHING)
        expect(page.locator(".choices")).to_be_in_viewport()
    page.keyboard.press("m")
    expect(page.locator(".output")).to_contain_text("It is **done**")


def test_a_pair_stands_side_by_side_with_its_differences(tab, serve):
    draw_pairs(outputs(1, "xy").assign(output=["It is red today.", "It is blue today."]))
    page = tab(serve().url)
    first, second = page.locator(".first"), page.locator(".second")
    assert first.bounding_box()["y"] == second.bounding_box()["y"]
    page.keyboard.press("d")
    assert sorted(page.locator("mark").all_inner_texts()) == ["blue ", "red "]
    enter(page, "1" if "blue" in first.inner_text() else "2", None)
    assert judgecal.audit("v.csv", "s.csv").judges[0].n_disagreements == 1


def test_hostile_text_stays_text(tab, serve):
    turns = [{"role": "user", "content": HOSTILE}, {"role": HOSTILE, "tool_calls": [HOSTILE]}]
    texts = outputs(1, "xy").assign(task=HOSTILE, prompt=[turns] * 2)
    draw_pairs(texts.assign(output=[HOSTILE, f"```{HOSTILE}\n{HOSTILE}\n```"]))
    url = serve(rubric={"name": "r", "question": HOSTILE, "checks": ["c"], "prefer": "p"}).url
    for name, label in ((HOSTILE, "first"), ("other", "second")):
        Visitor(url, name).post("save", number=0, label=label, note=HOSTILE)
    page = tab(url, "<i>third")
    press(page, "v", 1)
    for key, shown in (("j", "#texts"), ("m", ".votes"), ("d", "#rubric"), ("l", "#lines")):
        page.keyboard.press(key)
        expect(page.locator(shown)).to_contain_text(HOSTILE)
        assert not page.locator("img, a, i, script:not([src])").count()
    assert page.title() == "judgecal label"


def test_what_is_entered_is_what_is_saved(tab, serve):
    draw(outputs(5), 7, scale="1-10")
    page = tab(serve().url)
    enter(page, "10\n", 2)
    enter(page, "7,5\n", 3)
    page.keyboard.type("75\n")
    expect(page.locator("#error")).to_contain_text("'75' is not a label here. Give a score from 1")
    enter(page, "3\n", 4)
    page.get_by_role("button", name="8", exact=True).hover()
    for count in (1, 2):  # The second click comes when the next output is there.
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        at(page, 5)
    page.keyboard.type("2")
    page.click("#back")
    at(page, 4)
    assert saved() == ["10", "7.5", "3", "8", "2"]


def test_many_categories_are_typed_by_name(tab, serve):
    names = ["<rude>", "calm", "cold", *(f"kind {i}" for i in range(9))]
    draw(verdict="calm", categories=names)
    page = tab(serve().url)
    page.keyboard.type("12\n")
    expect(page.locator("#error")).to_contain_text("'12' is not a label")
    enter(page, "co\n", 2)
    page.get_by_role("button", name="<rude>").click()
    at(page, 3)
    assert saved() == ["cold", "<rude>"]


def test_several_criteria_share_a_screen(tab, serve):
    draw_criteria(outputs(2))
    page = tab(serve(rubric=["helpfulness", "correctness"]).url)
    expect(page.locator("#question-keys")).to_be_visible()
    expect(page.locator(".criterion")).to_have_text(["accurate", "clarity", "tone"])
    expect(page.locator("#rubric b")).to_have_text(["helpfulness", "correctness"])
    enter(page, "f10\n2", 2)
    press(page, "ArrowLeft", 1)
    page.keyboard.type("jj3")
    expect(page.locator(".given")).to_have_text(["fail", "10", "warm"])
    assert saved() == ["fail", "10", "rude", "warm"]
    assert len({line["task"] for line in lines()}) == 1
    assert judgecal.audit("v.csv", "s.csv", criterion="tone").n_labelled == 1


def test_each_label_goes_to_the_right_person(tab, serve):
    draw()
    url = serve(annotator="first").url
    one = tab(url, "")
    other = tab(url, None)
    expect(other.locator("#name")).to_have_value("")
    enter(other, "other\n", 2)
    enter(other, "f", 3)
    enter(one, "p", 4)
    again = tab(url, "FIRST ")
    expect(again.locator("#progress")).to_have_text("2 of 4 done, 1 by you")
    enter(again, "p", 3)
    assert [line["annotator"] for line in lines()] == ["other", "first", "first"]


def test_a_tab_left_open_does_not_act_on_the_next_sheet(tab, serve):
    draw()
    draw(outputs(4, "b"), name="next.csv")
    served = serve()
    page = tab(served.url)
    served.stop()
    following = serve("next.csv", port=port_of(served.url), annotator="other")
    page.keyboard.press("p")
    expect(page.locator("#error")).to_contain_text("Open the new address")
    assert not following.labels.exists()
    page.goto(following.url)
    expect(page.locator("#name")).to_have_value("other")


def test_an_embedded_image_is_shown_and_any_other_is_said_to_be_missing(tab, serve):
    draw(outputs(1).assign(output=[TWO_IMAGES]))
    page = tab(serve().url)
    for key in ("j", "m"):
        page.keyboard.press(key)
        expect(page.locator("img")).to_have_js_property("naturalWidth", 1)
        expect(page.locator(".not-shown")).to_contain_text("cannot be shown here")
    shutil.rmtree("judgecal-attachments")
    page.reload()
    expect(page.locator(".not-shown")).to_have_count(2)


def test_a_reused_row_says_so(tab, serve):
    draw_next_release(serve)
    page = tab(serve("next.csv").url)
    enter(page, "p", None)
    press(page, "ArrowLeft", 1)
    expect(page.locator(".origin")).to_be_hidden()
    page.keyboard.press("l")
    page.locator("#lines button", has_text="reused").first.click()
    expect(page.locator(".origin")).to_contain_text("Reused from an earlier sheet.")


def test_the_last_screen_notices_added_rows(tab, serve):
    texts = outputs(4).assign(verdict="pass")
    judgecal.sample(texts, budget=1, output="s.csv")
    page = tab(serve().url)
    enter(page, "p", None)
    expect(page.locator("#texts")).to_contain_text("All done")
    judgecal.sample(texts, budget=2, add_to="s.csv", output="s.csv")
    expect(page.locator("#texts")).to_contain_text("2 more to do", timeout=30_000)
    enter(page, "o", 2)
    expect(page.locator("#place")).to_contain_text("2 of 3")


def test_a_review_settles_disputes_blind(tab, serve):
    sheet = draw(outputs(2, ["alpha", "beta"]), double=1)
    url = serve().url
    Visitor(url, "first").give("pass", "pass", "skip", "fail")
    Visitor(url, "other").give("pass", "fail", "pass", "pass")
    Visitor(url, "other").post("save", number=1, note="It misses the point.")
    page, replies = tab(url, None), []
    page.on("response", lambda response: replies.append(response))
    page.keyboard.type("third\n")
    expect(page.locator("#texts")).to_contain_text("All done")
    press(page, "v", 2)
    votes = ["first: pass", "other: failIt misses the point."]
    expect(page.locator(".votes li")).to_have_text(votes)
    enter(page, "f", 4)
    enter(page, "p", None)
    expect(page.locator("#progress")).to_have_text("2 of 2 disputes settled")
    press(page, "ArrowLeft", 4)
    press(page, "ArrowLeft", 2)
    expect(page.locator(".votes li")).to_have_text(votes)
    sent = " ".join(reply.text() for reply in replies)
    assert "misses the point" in sent
    assert not re.search("|".join(["alpha", "beta", "verdict", *sheet["key"]]), sent)
    audit = judgecal.audit("v.csv", "s.csv")
    assert (audit.judges[0].n_disagreements, audit.people.n_split) == (1, 2)
