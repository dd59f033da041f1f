workflow_schema_version: 3
id: reachy-both-arms
name: Both arms at once
profile_id: reachy2-sim
workflow:
  id: cheer
  type: ensure
  child:
    id: show
    type: sequence
    children:
      - id: raise
        type: parallel_all
        children:
          - id: raise-left
            do: reachy.arm.goto
            args: {side: left, duration_ms: 1500,
                   shoulder_pitch_deg: -55, shoulder_roll_deg: 45, elbow_yaw_deg: 25, elbow_pitch_deg: -105,
                   wrist_roll_deg: 0, wrist_pitch_deg: 0, wrist_yaw_deg: 0}
          - id: raise-right
            do: reachy.arm.goto
            args: {side: right, duration_ms: 1500,
                   shoulder_pitch_deg: -55, shoulder_roll_deg: -45, elbow_yaw_deg: -25, elbow_pitch_deg: -105,
                   wrist_roll_deg: 0, wrist_pitch_deg: 0, wrist_yaw_deg: 0}
      - {id: hold, type: wait, duration_ms: 500}
  cleanup:
    id: lower
    type: parallel_all
    children:
      - id: lower-left
        do: reachy.arm.goto
        args: {side: left, duration_ms: 1500,
               shoulder_pitch_deg: 0, shoulder_roll_deg: 0, elbow_yaw_deg: 0, elbow_pitch_deg: -20,
               wrist_roll_deg: 0, wrist_pitch_deg: 0, wrist_yaw_deg: 0}
      - id: lower-right
        do: reachy.arm.goto
        args: {side: right, duration_ms: 1500,
               shoulder_pitch_deg: 0, shoulder_roll_deg: 0, elbow_yaw_deg: 0, elbow_pitch_deg: -20,
               wrist_roll_deg: 0, wrist_pitch_deg: 0, wrist_yaw_deg: 0}
  cleanup_timeout_ms: 10s
