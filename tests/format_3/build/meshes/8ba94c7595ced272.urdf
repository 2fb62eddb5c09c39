<?xml version="1.0"?>
<robot name="8ba94c7595ced272">
<mujoco><compiler fusestatic="false" discardvisual="true" strippath="false"/></mujoco>
<link name="object">
  <inertial><mass value="0.2"/>
  <inertia ixx="5.849421863538728e-05" ixy="-8.898137080974391e-07" ixz="-1.4668721193983025e-05" iyy="7.098879023447821e-05" iyz="2.3030025770851587e-06" izz="2.8241517001771848e-05"/></inertial>
  <visual><geometry><mesh filename="8ba94c7595ced272.obj"/></geometry></visual>
  <collision><geometry><mesh filename="8ba94c7595ced272/piece_0.obj"/></geometry></collision>
  <collision><geometry><mesh filename="8ba94c7595ced272/piece_1.obj"/></geometry></collision>
  <collision><geometry><mesh filename="8ba94c7595ced272/piece_2.obj"/></geometry></collision>
  <collision><geometry><mesh filename="8ba94c7595ced272/piece_3.obj"/></geometry></collision>
  <contact><lateral_friction value="0.5"/></contact>
</link>
</robot>
