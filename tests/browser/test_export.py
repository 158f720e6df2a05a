"""A notebook as those without gradwatch see it."""

from playwright.sync_api import expect

from tests.browser.scenes import BROKEN, MENDED, SETUP, TRAIN

HINT = """\
from ipygradwatch.report import Finding, Report
from ipygradwatch.hosts.ipython.display import show
show(Report(hints=[Finding("some-rule", "hint", "Perhaps meant", None)]))"""
GRAPH = "net = torch.nn.Linear(3, 1)\n%gradgraph net(weight)"


def test_the_default_export_shows_each_panel_with_its_picture(notebook):
    notebook.open(SETUP, BROKEN, TRAIN, GRAPH, HINT)
    notebook.run()
    page = notebook.page
    page.evaluate("nb.context.save()")
    page.evaluate("jupyterapp.commands.execute('notebook:export-to-format', {format: 'html'}), 0")
    # It is downloaded in a tab of its own, which the page cannot follow.
    page.evaluate("window.open = address => { window.exported = address; }, 0")
    page.locator(".jp-Dialog .jp-mod-accept").click()
    address = page.wait_for_function("window.exported").json_value()
    assert "sanitize_html=true" in address

    export = page.context.new_page()
    export.route("**/*", lambda route: route.abort())  # it would load MathJax
    export.set_content(page.request.get(f"{address}&token={notebook.server.token}").text())
    finding, graph = export.locator(".gradwatch-report").all()
    expect(finding).to_contain_text("torch.tensor(squares) cuts the graph")
    expect(finding).to_contain_text("return torch.stack(squares).sum()")
    fixed = finding.locator(".gradwatch-cell")
    expect(fixed).to_contain_text("Copy the fixed code of Cell [2]:")
    assert fixed.locator("pre").inner_text() == MENDED
    expect(graph.get_by_role("cell", name="bias")).to_be_visible()
    expect(export.locator(".gradwatch-hint")).to_contain_text("Perhaps meant")
    assert "<" not in "".join(export.locator(".jp-RenderedHTML").all_inner_texts())
    widths = export.locator(".jp-OutputArea-output img").evaluate_all(
        "images => images.map(image => image.naturalWidth)"
    )
    assert [width > 100 for width in widths] == [True, True]
    export.close()
