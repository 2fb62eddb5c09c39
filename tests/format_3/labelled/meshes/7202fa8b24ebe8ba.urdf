<?xml version="1.0"?>
<robot name="7202fa8b24ebe8ba">
<mujoco><compiler fusestatic="false" discardvisual="true" strippath="false"/></mujoco>
<link name="object">
  <inertial><mass value="0.1"/>
  <inertia ixx="1.0833332849045598e-05" ixy="-0.0" ixz="-0.0" iyy="3.333333184321723e-05" iyz="-0.0" izz="3.7499998323619384e-05"/></inertial>
  <visual><geometry><mesh filename="7202fa8b24ebe8ba.obj"/></geometry></visual>
  <collision><geometry><mesh filename="7202fa8b24ebe8ba/piece_0.obj"/></geometry></collision>
  <contact><lateral_friction value="0.5"/></contact>
</link>
</robot>
