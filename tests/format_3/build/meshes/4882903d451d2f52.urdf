<?xml version="1.0"?>
<robot name="4882903d451d2f52">
<mujoco><compiler fusestatic="false" discardvisual="true" strippath="false"/></mujoco>
<link name="object">
  <inertial><mass value="0.2"/>
  <inertia ixx="0.000178231653734694" ixy="6.84882204871631e-14" ixz="-6.848822487591393e-14" iyy="9.623406073910724e-05" iyz="-1.0329347391733244e-20" izz="9.623406073910724e-05"/></inertial>
  <visual><geometry><mesh filename="4882903d451d2f52.obj"/></geometry></visual>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_0.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_1.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_2.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_3.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_4.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_5.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_6.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_7.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_8.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_9.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_10.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_11.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_12.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_13.obj"/></geometry></collision>
  <collision><geometry><mesh filename="4882903d451d2f52/piece_14.obj"/></geometry></collision>
  <contact><lateral_friction value="0.5"/></contact>
</link>
</robot>
