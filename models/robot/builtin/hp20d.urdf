<?xml version="1.0"?>
<!-- Yaskawa Motoman HP20D. At zero the lower arm is upright, the forearm level and the flange points down;
     B = 90 deg is the straight wrist. Geometry and ranges follow the robotkinematicscatalogue package.
     The speeds and U's range are estimates: compare them with the controller's parameters.
     The inertials spread an assumed total of 270 kg through the robot's built-in capsules. -->
<robot name="hp20d">
  <link name="base_link">
    <inertial estimated_from="the links' shapes">
      <mass value="50.125"/><origin xyz="0 0 0.095"/>
      <inertia ixx="0.8545" ixy="0" ixz="0" iyy="0.8545" iyz="0" izz="0.6744"/>
    </inertial>
  </link>
  <link name="link_s">
    <inertial estimated_from="the links' shapes">
      <mass value="86.824"/><origin xyz="0.075 0 -0.0425"/>
      <inertia ixx="1.724" ixy="0" ixz="-0.342" iyy="2.347" iyz="0" izz="2.146"/>
    </inertial>
  </link>
  <link name="link_l">
    <inertial estimated_from="the links' shapes">
      <mass value="55.718"/><origin xyz="0 0 0.38"/>
      <inertia ixx="4.029" ixy="0" ixz="0" iyy="4.029" iyz="0" izz="0.3331"/>
    </inertial>
  </link>
  <link name="link_u">
    <inertial estimated_from="the links' shapes">
      <mass value="61.454"/><origin xyz="0.0311 0 0.1052"/>
      <inertia ixx="0.7439" ixy="0" ixz="-0.06553" iyy="2.212" iyz="0" izz="1.964"/>
    </inertial>
  </link>
  <link name="link_r">
    <inertial estimated_from="the links' shapes">
      <mass value="12.236"/><origin xyz="-0.24 0 0"/>
      <inertia ixx="0.0258" ixy="0" ixz="0" iyy="0.3459" iyz="0" izz="0.3459"/>
    </inertial>
  </link>
  <link name="link_b">
    <inertial estimated_from="the links' shapes">
      <mass value="3.642"/><origin xyz="0 0 -0.015"/>
      <inertia ixx="0.0106" ixy="0" ixz="0" iyy="0.0106" iyz="0" izz="0.008741"/>
    </inertial>
  </link>
  <link name="link_t"/>
  <link name="tool0"/>
  <joint name="S" type="revolute">  <!-- -180 to 180 deg, 197 deg/s -->
    <parent link="base_link"/><child link="link_s"/>
    <origin xyz="0 0 0.505"/><axis xyz="0 0 1"/>
    <limit lower="-3.141592653589793" upper="3.141592653589793" velocity="3.4382986264288293" effort="0"/>
  </joint>
  <joint name="L" type="revolute">  <!-- -110 to 155 deg, 175 deg/s -->
    <parent link="link_s"/><child link="link_l"/>
    <origin xyz="0.15 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-1.9198621771937625" upper="2.705260340591211" velocity="3.0543261909900767" effort="0"/>
  </joint>
  <joint name="U" type="revolute">  <!-- -75 to 145 deg, 187 deg/s -->
    <parent link="link_l"/><child link="link_u"/>
    <origin xyz="0 0 0.76"/><axis xyz="0 -1 0"/>
    <limit lower="-1.3089969389957472" upper="2.530727415391778" velocity="3.263765701229396" effort="0"/>
  </joint>
  <joint name="R" type="revolute">  <!-- -200 to 200 deg, 400 deg/s -->
    <parent link="link_u"/><child link="link_r"/>
    <origin xyz="0.795 0 0.14"/><axis xyz="-1 0 0"/>
    <limit lower="-3.490658503988659" upper="3.490658503988659" velocity="6.981317007977318" effort="0"/>
  </joint>
  <joint name="B" type="revolute">  <!-- -50 to 230 deg, 400 deg/s -->
    <parent link="link_r"/><child link="link_b"/>
    <origin xyz="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-0.8726646259971648" upper="4.014257279586958" velocity="6.981317007977318" effort="0"/>
  </joint>
  <joint name="T" type="revolute">  <!-- -360 to 360 deg, 600 deg/s -->
    <parent link="link_b"/><child link="link_t"/>
    <origin xyz="0 0 -0.105"/><axis xyz="0 0 1"/>
    <limit lower="-6.283185307179586" upper="6.283185307179586" velocity="10.471975511965978" effort="0"/>
  </joint>
  <joint name="tool" type="fixed">
    <parent link="link_t"/><child link="tool0"/><origin rpy="3.141592653589793 0 0"/>
  </joint>
</robot>
