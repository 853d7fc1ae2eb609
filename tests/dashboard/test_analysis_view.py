"""The Analysis view in Chromium."""

from dashboard.browser_driver import LAUNCHER_COMMAND, Tab, expect, serve_app


def test_curves_constraints_and_download(browser, tmp_path):
    with serve_app(LAUNCHER_COMMAND, tmp_path) as address:
        tab = Tab(browser, address)
        tab.select_view("Analysis")
        tab.get_field("Model").select_option(label="Small enough to enumerate (8 sites, 4 letters)")
        tab.set_fields(**{"Fixed sites": "9=A"})
        tab.get_button("Run").click()
        expect(tab.banner).to_contain_text("from 1 to 8, not 9")

        tab.set_fields(**{"Fixed sites": "2=A", "Lowest T": 1, "Highest T": 2})
        tab.get_button("Run").click()
        tab.wait_for_trace("analysis_2", "sequences per unit of E")
        expect(tab.panel.locator(".el-analysis-table tbody tr")).to_have_count(21)
        expect(tab.panel.locator(".el-checks")).to_contain_text("Constraints: 2=A.")

        tab.set_fields(Analysis="Entropy of each site")
        expect(tab.get_field("Step of T")).to_be_hidden()
        tab.get_button("Run").click()
        tab.wait_for_trace("analysis_0", "Entropy given the target's other letters")
        expect(tab.get_plot("analysis_1")).to_be_hidden()
        tab.get_button("Sort by Entropy of the site alone (nats)").press("Enter")
        cells = tab.panel.locator(".el-analysis-table td:nth-child(4)").all_inner_texts()
        entropies = [float(cell.split()[0]) for cell in cells]
        assert entropies == sorted(entropies, reverse=True) and entropies[-1] == 0
        assert tab.download_file("sites.csv").startswith("site,entropy,entropy_error")
