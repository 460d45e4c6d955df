"""What Pyramids and Hallway share: a cube-shaped agent that drives among boxes and sees by rays.

Units are metres and seconds, and y is up. Yaw is in degrees: 0 faces +z and 90 faces +x.
A tick is one physics step, and a step is one decision.
"""
