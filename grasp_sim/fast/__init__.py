"""The fast engine: one rigid body in a parallel-jaw gripper, which has seven degrees of freedom.

`geometry` finds the features of a mesh, `contacts` where they meet the gripper, and `solver` the
velocities after one step. `stepping` moves the state on, `trial` runs the protocol, and
`simulator` is the interface. docs/concepts/engines.md has the equations and their sources.
"""
