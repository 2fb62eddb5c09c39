"""Replays both protocols in MuJoCo from what a generation's file holds.

This is the independent judge of the labels, so it shares no code with `grasp_sim`. It makes no
savings either: each load acts for its whole time.
"""

import mujoco
import numpy as np

CLOSING_SECONDS, LOAD_SECONDS, CHECK_SECONDS = 0.1, 0.2, 0.01
START_GAP = 0.0005  # Of each finger.
# Keep this well under finger mass / step. MuJoCo's contact solver does not see joint damping, and
# with more of it the labels change with the step.
FINGER_DAMPING = 20


def rows_as_boxes(voxels, voxel_size, origin):
    """(K, 6) disjoint boxes: runs of voxels along z, joined along y and then x where they fit."""
    left, corners = np.pad(voxels, (0, 1)), []
    for low in np.argwhere(voxels):
        if not left[tuple(low)]:
            continue
        high = low + 1
        for step in np.eye(3, dtype=int)[::-1]:
            while left[tuple(map(slice, low, high + step))].all():
                high += step
        left[tuple(map(slice, low, high))] = False
        corners.append([*low, *high])
    low, high = np.hsplit(np.array(corners) * voxel_size, 2)
    return np.hstack([origin + (low + high) / 2, (high - low) / 2])


def _text(values):
    return " ".join(repr(float(value)) for value in values)


def _geoms(boxes, role):
    return "".join(
        f'<geom class="{role}" pos="{_text(box[:3])}" size="{_text(box[3:])}"/>' for box in boxes
    )


class Replay:
    """One object and one hand. `gripper` and `physics` are mappings laid out as in the file."""

    def __init__(self, boxes, mass, inertia, gripper, physics, step=0.001, placement=None):
        """With a `placement`, the object rests on a table."""
        self.placement = placement
        table = """<body mocap="true" pos="0 0 9">
          <geom class="hand" type="plane" size="1 1 1" contype="1" conaffinity="0"/></body>"""
        self.force, self.physics = gripper["force"], physics
        fingers = "".join(
            f"""<body name="{name}">
              <joint name="{name}" type="slide" axis="{sign} 0 0" damping="{FINGER_DAMPING}"/>
              <inertial pos="0 0 0" mass="0.1" diaginertia="1e-4 1e-4 1e-4"/>
              {_geoms(np.asarray(gripper["finger_boxes"]) * (sign, 1, 1, 1, 1, 1), "hand")}
            </body>"""
            for name, sign in (("right", 1), ("left", -1))
        )
        stiff = f'solref="{max(2 * step, 0.002)} 1" solimp="0.99 0.99 0.001"'
        self.model = mujoco.MjModel.from_xml_string(f"""<mujoco>
          <option timestep="{step}" gravity="0 0 0" cone="elliptic" noslip_iterations="10"
                  impratio="10" integrator="implicitfast"/>
          <default>
            <geom type="box" condim="3" friction="{physics["friction"]} 0 0" {stiff}/>
            <default class="hand"><geom contype="1" conaffinity="2"/></default>
            <default class="object"><geom contype="2" conaffinity="1"/></default>
          </default>
          <worldbody>
            {_geoms(gripper["palm_boxes"], "hand")}{fingers}
            {"" if placement is None else table}
            <body name="object"><freejoint/>
              <inertial pos="0 0 0" mass="{mass}"
                        fullinertia="{_text(inertia[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)])}"/>
              {_geoms(boxes, "object")}
            </body>
          </worldbody>
          <equality><joint joint1="right" joint2="left" {stiff}/></equality>
        </mujoco>""")
        self.data = mujoco.MjData(self.model)
        self.stroke = gripper["stroke"]

    def holds(self, pose, width):
        """Whether the grasp is stable. The world is the hand frame."""
        model, data = self.model, self.data
        mujoco.mj_resetData(model, data)
        data.qpos[:2] = min(width / 2 + START_GAP, self.stroke / 2)
        data.qpos[2:5] = -pose[:3, :3].T @ pose[:3, 3]
        mujoco.mju_mat2Quat(data.qpos[5:], pose[:3, :3].T.ravel())
        data.qfrc_applied[:2] = -self.force
        place, turn = data.qpos[2:5].copy(), data.qpos[5:].copy()
        least_cosine = np.cos(self.physics["max_turn"] / 2)

        for load, seconds in self._phases(pose):
            data.qfrc_applied[2:5] = model.body_mass[-1] * load
            for _ in range(round(seconds / CHECK_SECONDS)):
                mujoco.mj_step(model, data, round(CHECK_SECONDS / model.opt.timestep))
                shift = np.linalg.norm(data.qpos[2:5] - place)
                if shift > self.physics["max_shift"] or abs(data.qpos[5:] @ turn) < least_cosine:
                    return False
        touching = set(model.geom_bodyid[data.contact.geom].ravel())
        return {model.body("right").id, model.body("left").id} <= touching

    def _phases(self, pose):
        acceleration = self.physics["acceleration"]
        if self.placement is None:
            yield np.zeros(3), CLOSING_SECONDS
            yield from ((s * acceleration * a, LOAD_SECONDS) for a in np.eye(3) for s in (1, -1))
            return
        table = np.linalg.inv(self.placement @ pose)
        self.data.mocap_pos[0], up = table[:3, 3], table[:3, 2]
        mujoco.mju_mat2Quat(self.data.mocap_quat[0], table[:3, :3].ravel())
        yield -9.81 * up, CLOSING_SECONDS
        self.data.mocap_pos[0] -= up
        yield -acceleration * up, LOAD_SECONDS
