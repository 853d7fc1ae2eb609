"""The Family view in Chromium: a generated family, an upload, the downloads, and the way to the Integration view."""

import re

from dashboard.browser_driver import LAUNCHER_COMMAND, Tab, expect, serve_app

import entropy_core as ec
from entropy_core.io.alignments.writing import format_fasta
from entropy_core.units import format_estimate


def create_upload(name, contents):
    return {"name": name, "mimeType": "text/plain", "buffer": contents}


def test_from_an_alignment_to_an_entropy_files_and_the_integration_view(browser, tmp_path):
    alignment = ec.generate_family(400, 14).alignment
    with serve_app(LAUNCHER_COMMAND, tmp_path) as address:
        tab = Tab(browser, address)
        tab.select_view("Family")
        expect(tab.status).to_have_text("Done")
        expect(tab.panel.locator(".el-result")).to_contain_text("lies inside the interval")
        tab.wait_for_trace("learning_curve", "true entropy")
        tab.wait_for_trace("correlations", "pairs of letters")
        tab.wait_for_trace("pearson", "monitor chains")
        tab.wait_for_trace("cross_entropy", "kept model")

        tab.upload_file("Alignment", create_upload("unaligned.fasta", b">a\nACGU\n>b\nACG\n>c\nAC\n"))
        expect(tab.get_field("Sequences")).to_be_hidden()
        tab.get_button("Run").click()
        expect(tab.banner).to_contain_text("not aligned")

        contents = format_fasta(alignment.names, alignment.states, alignment.alphabet)
        tab.upload_file("Alignment", create_upload("<b>family.fasta", contents))
        expect(tab.banner).to_be_hidden()
        tab.get_button("Run").click()
        fit = ec.fit_model(alignment)
        expected = ec.estimate_family_entropy(fit)
        model_entropy = f"S = {format_estimate(expected.entropy, expected.entropy_error)}"
        expect(tab.panel.locator(".el-family-facts")).to_contain_text(model_entropy)
        expect(tab.answer).to_contain_text(f"S ≤ {expected.family_entropy_interval[1]:.2f} nats")
        expect(tab.panel.locator(".el-caption")).to_have_text("<b>family.fasta")
        assert not tab.list_clipped_text()
        assert tab.download_file("samples.fasta").count(">") == 1000
        with tab.page.expect_download() as download:
            tab.get_button("↓ params.dat.gz").click()
        assert ec.read_model(download.value.path()).fingerprint == fit.model.fingerprint

        tab.get_button("Send to Integration").click()
        expect(tab.panel).to_have_class([re.compile("el-view-Integration")])
        tab.run_to_completion()
        integrated = float(re.search(r"S = ([\d.]+)", tab.answer.inner_text())[1])
        assert abs(integrated - expected.entropy) < 0.5
        assert (tab.errors, tab.external_requests) == ([], [])
        tab.close_page()
