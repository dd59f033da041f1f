workflow_schema_version: 3
id: inspect
name: Show a part to the camera
profile_id: turntable
workflow:
  id: inspection
  type: sequence
  children:
    - {id: to-camera, do: table.turn, args: {station: camera}}
    - {id: exposure, type: wait, duration_ms: 200}
    - {id: to-unload, do: table.turn, args: {station: unload}}
