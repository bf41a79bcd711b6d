"""The status page's word on the queues."""

from playwright.sync_api import expect


def test_it_warns_only_if_the_queues_could_get_no_folder(gateway, backend, open_viewer):
    def status(**env):
        gate = gateway(exporters={"otlp_http": backend.exporter}, extensions={"viewer": {}}, env=env)
        return open_viewer(gate, "#/status").page.locator(".status")

    usual = status()
    expect(usual).to_contain_text("on disk")
    expect(usual).not_to_contain_text("in memory")

    expect(status(STATE_DIRECTORY="/dev/null/state").get_by_role("alert")).to_contain_text(
        "a crash loses what they hold: cannot create /dev/null/state"
    )
