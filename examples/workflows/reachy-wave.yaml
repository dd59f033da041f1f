workflow_schema_version: 3
id: reachy-wave
name: Wave hello
profile_id: reachy2-sim
workflow:
  id: hello
  type: sequence
  children:
    - {id: wave, do: reachy.arm.gesture, args: {gesture: wave, side: right, duration_ms: 3000}}
    - {id: rest, do: reachy.arm.gesture, args: {gesture: home, side: right, duration_ms: 1000}}
