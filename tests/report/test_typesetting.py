import pytest

from normeq_magic.errors import display_width
from normeq_magic.report import export, html, text
from normeq_magic.report.document import Bar, Collapsed, Heading, Row, Snippet, Table, Text

NAME = Heading("Term", "name")


def lines(columns, rows):
    return text.render([Table(columns, list(map(Row, rows)))]).split("\n")


def test_numbers_line_up_on_their_units_digit():
    rows = [["a", "-19,153"], ["`面积`", "0.0929"], ["c", "1.5e-9"], ["d", "2e20"]]
    assert lines([NAME, Heading("Size")], rows) == [
        "Term          Size",
        "a     -19,153",
        "面积        0.0929",
        "c           1.5e-9",
        "d           2e20",
    ]


@pytest.mark.parametrize(
    ("cells", "mark"), [(["-63,557 to -44,976", "59.6 to 66.6"], " to "), (["1 (0.25)", "76,514 (3)"], "(")]
)
def test_pairs_of_numbers_line_up_between_the_two(cells, mark):
    _, first, second = lines([NAME, Heading("", "right")], [["a", cell] for cell in cells])
    assert first.index(mark) == second.index(mark)


def test_an_empty_column_is_left_out_and_a_spanning_cell_stays():
    columns = [NAME, Heading("Estimate"), Heading("VIF"), Heading("p")]
    assert lines(columns, [["a", "1", "", "2"], ["b", "dropped for a long reason"]]) == [
        "Term  Estimate  p",
        "a            1  2",
        "b     dropped for a long reason",
    ]


def test_closing_text_goes_under_its_row_when_there_is_no_room():
    columns, words = [NAME, Heading("x" * 60), Heading("Reading", "text")], "word " * 9
    assert lines(columns, [["a", "1", "short"]])[1].endswith("1  short")
    assert lines(columns, [["a", "1", words]])[2] == "    " + words.strip()


def test_a_wide_table_continues_below_with_its_names():
    numbers = [f"{n},000,000,000" for n in range(12)]
    shown = lines([NAME, *(Heading(f"m{n}") for n in range(12))], [["a", *numbers]])
    assert max(map(len, shown)) <= text.WIDTH
    assert [word for line in shown if line.startswith("a ") for word in line.split()[1:]] == numbers


def test_a_continued_table_leaves_out_rows_with_nothing_more_to_say():
    columns = [NAME, Heading("x" * 60), Heading("y" * 60)]
    shown = lines(columns, [["a", "1", "2"], ["b", "3", ""], ["c", "dropped"]])
    assert [line.split() for line in shown[1:]] == [
        ["a", "1"],
        ["b", "3"],
        ["c", "dropped"],
        [],
        ["Term", "y" * 60],
        ["a", "2"],
    ]


@pytest.mark.parametrize(("digits", "bars"), [(55, True), (62, False)])
def test_bars_give_way_before_a_table_is_split(digits, bars):
    table = Table([NAME, Heading("", "text"), Heading("Size")], [Row(["a", Bar(0, 0.5, 1), "1" * digits])])
    page = html.render([table])
    assert page.count("<table") == 1
    assert ("height:3px" in page) == bars


def test_a_name_that_looks_like_an_interval_stays_whole_in_a_tight_table():
    columns = [NAME, *[Heading("", "right")] * 4]
    page = html.render([Table(columns, [Row(["`18 to 25`", *["-1,000,000 to 1,000,000"] * 4])])])
    assert ">18 to 25</code>" in page and ">-1,000,000 to</span>" in page


def test_chinese_text_wraps_by_the_cells_that_it_fills():
    assert max(map(display_width, text.render([Text("面积 " * 60)]).split("\n"))) <= text.WIDTH


def everywhere(words):
    table = Table([Heading(words, "name"), Heading(words, "text")], [Row([words, words]), Row([words])])
    fold = Collapsed(words, [Text(words)], Text("Note", "note"))
    long = words + " and so on" * 9
    cut = [Text(long, "title"), Collapsed(f"`{long}`", [])]
    return [Text(words, "title"), Text(f"`{words}`"), Snippet(words), table, fold, *cut]


def test_markup_in_any_part_is_escaped():
    page = html.page(everywhere('<blink a="b">&amp;'))
    assert "<blink" not in page
    assert page.count("&lt;blink a=&quot;b&quot;&gt;&amp;amp;") == 15


def test_control_characters_cannot_reach_a_terminal():
    shown = text.render(everywhere("a\x1b[2J\rb"))
    assert "\x1b" not in shown and "\r" not in shown and r"a\x1b[2J\rb" in shown


EXPORTED = Table(
    [NAME, Heading("95% interval", "right"), Heading("", "text"), Heading("p", "right")],
    [
        Row(["`a_b|$<u>`", "-2 to -1", Bar(-1, -0.7, -0.5), "<0.001"]),
        Row(["R²", "1e-7", "", "–"], ruled=True),
    ],
)


def test_markdown():
    assert export.markdown(EXPORTED) == (
        "| Term           | 95% interval |      p |\n"
        "| :------------- | -----------: | -----: |\n"
        "| a\\_b\\|\\$&lt;u> |     -2 to -1 | <0.001 |\n"
        "| R²             |         1e-7 |      – |\n"
    )


def test_latex():
    assert export.latex(EXPORTED).splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"Term & 95\% interval & p \\",
        r"\midrule",
        r"a\_b\textbar{}\$\textless{}u\textgreater{} & $-$2 to $-$1 & \textless{}0.001 \\",
        r"\midrule",
        r"R\textsuperscript{2} & 1e-7 & -- \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
