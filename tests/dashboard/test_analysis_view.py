"""The Analysis view in Chromium."""

from dashboard.browser_driver import LAUNCHER_COMMAND, Tab, expect, serve_app


def test_curves_constraints_and_download(browser, tmp_path):
    with serve_app(LAUNCHER_COMMAND, tmp_path) as address:
        tab = Tab(browser, address)
        tab.select_view("Analysis")
        tab.get_field("Model").select_option(label="Small enough to enumerate (8 sites, 4 letters)")
        tab.set_fields(Fix="9=A")
        tab.get_button("Run").click()
        expect(tab.banner).to_contain_text("from 1 to 8, not 9")

        tab.set_fields(Fix="2=A", **{"Lowest T": 1})
        tab.get_button("Run").click()
        tab.wait_for_trace("analysis_2", "sequences per unit of E")
        expect(tab.panel.locator(".el-analysis-table tbody tr")).to_have_count(31)
        expect(tab.panel.locator(".el-result")).to_contain_text("Constraints: 2=A.")

        tab.set_fields(Against="sites")
        expect(tab.get_field("Points")).to_be_hidden()
        tab.get_button("Run").click()
        tab.wait_for_trace("analysis_0", "given the target")
        expect(tab.get_plot("analysis_1")).to_have_count(0)
        assert tab.download_file("sites.csv").startswith("site,entropy,entropy_error")
