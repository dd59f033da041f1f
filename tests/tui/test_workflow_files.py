from roboarc_tui.sources.workflow_files import WorkflowFiles
from tests.helpers.served import serve_in_process

HEAD = "workflow_schema_version: 3\nid: test\nname: Test\nworkflow: "


async def test_an_edit_to_a_called_file_is_picked_up(tmp_path):
    top, part = tmp_path / "top.yaml", tmp_path / "parts/part.yaml"
    top.write_text(HEAD + "{type: call, workflow: parts/part.yaml}")
    part.parent.mkdir()
    files = WorkflowFiles([tmp_path])
    async with serve_in_process() as served:
        (offer,) = await files.offers(served.client)
        assert offer.reasons[0].startswith("top.yaml:4: node 'call-1', workflow: there is no file")
        for duration_ms in (5, 500):
            part.write_text(HEAD + f"{{type: wait, duration_ms: {duration_ms}}}")
            offer = await files.current(top, served.client)
            assert offer.workflow.workflow.body.duration_ms == duration_ms
        assert await files.current(top, served.client) is offer


async def test_a_warning_is_no_reason_not_to_run(tmp_path):
    (tmp_path / "w.yaml").write_text(HEAD + "{do: speech.say, args: {text: inputs.who}}")
    async with serve_in_process() as served:
        (offer,) = await WorkflowFiles([tmp_path]).offers(served.client)
        assert (await served.client.validate(offer.workflow)).issues
    assert offer.reasons == []
