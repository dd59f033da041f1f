"""Answers "what happens if it goes wrong here?" with the real runtime and no robot.

`rehearse` runs one trial for each fault at each step. `origins`, `steering` and `choosing` work out
how a run gets to that step. `shortcuts` and `staging` make its tree. `stand_ins` play the robot.
`interrupting` reads what an urgent job or a crash costs, and `waiting` bounds that job's wait.
"""
