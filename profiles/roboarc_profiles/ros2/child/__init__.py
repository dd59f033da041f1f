"""The process that holds rclpy. It runs under ROS's own Python, which may be as old as 3.10.

It imports only ROS and the standard library. Its stdin is a socket to the host, which carries one
JSON object a line in both directions. The host's first line is one of:

| `op` | the answer |
|---|---|
| `describe` | `described`, with the fields of `types`. It joins no network. |
| `survey` | `surveyed`, with what the live graph has. |
| `open` | `opened`, with the fields of the plan's types. After one more line, it serves jobs. |

`refused`, with a `message`, is the answer when one of them cannot be done. An open child sends
`sensed`, `stream`, `notice` and `alive` unasked. Each later line starts the job `id` (see jobs.py),
or cancels it. `alive` has the `unfinished` goals, which the next child gets in its `open`. With
`rejoin`, a child asks to be replaced (see scout.py).

Start reading at main.py. loop.py runs the jobs of jobs.py on the robot of robot.py.
"""
