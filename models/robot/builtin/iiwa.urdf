<?xml version="1.0"?>
<!-- KUKA LBR iiwa 7 R800, upright at zero, with the joint directions of its modified DH table:
     KUKA's axis A4 reads -q4. The 126 mm to the flange are fitted to the bee-colony paper's solution.
     The inertials spread an assumed total of 24 kg through the robot's built-in capsules.
     The efforts are those of Drake's model of this arm. -->
<robot name="iiwa">
  <link name="base_link">
    <inertial estimated_from="the links' shapes">
      <mass value="4.545"/><origin xyz="0 0 0.05"/>
      <inertia ixx="0.03553" ixy="0" ixz="0" iyy="0.03553" iyz="0" izz="0.02249"/>
    </inertial>
  </link>
  <link name="link_q1">
    <inertial estimated_from="the links' shapes">
      <mass value="4.364"/><origin xyz="0 0 -0.095"/>
      <inertia ixx="0.04506" ixy="0" ixz="0" iyy="0.04506" iyz="0" izz="0.01667"/>
    </inertial>
  </link>
  <link name="link_q2">
    <inertial estimated_from="the links' shapes">
      <mass value="7.355"/><origin xyz="0 0 0.2"/>
      <inertia ixx="0.1839" ixy="0" ixz="0" iyy="0.1839" iyz="0" izz="0.02904"/>
    </inertial>
  </link>
  <link name="link_q3"/>
  <link name="link_q4">
    <inertial estimated_from="the links' shapes">
      <mass value="6.482"/><origin xyz="0 0 0.2"/>
      <inertia ixx="0.1567" ixy="0" ixz="0" iyy="0.1567" iyz="0" izz="0.02292"/>
    </inertial>
  </link>
  <link name="link_q5"/>
  <link name="link_q6">
    <inertial estimated_from="the links' shapes">
      <mass value="1.253"/><origin xyz="0 0 0.028"/>
      <inertia ixx="0.00398" ixy="0" ixz="0" iyy="0.00398" iyz="0" izz="0.002729"/>
    </inertial>
  </link>
  <link name="link_q7"/>
  <link name="tool0"/>
  <joint name="q1" type="revolute">  <!-- -170 to 170 deg, 98 deg/s -->
    <parent link="base_link"/><child link="link_q1"/>
    <origin xyz="0 0 0.34"/><axis xyz="0 0 1"/>
    <limit lower="-2.9670597283903604" upper="2.9670597283903604" velocity="1.710422666954443" effort="176"/>
  </joint>
  <joint name="q2" type="revolute">  <!-- -120 to 120 deg, 98 deg/s -->
    <parent link="link_q1"/><child link="link_q2"/>
    <origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-2.0943951023931953" upper="2.0943951023931953" velocity="1.710422666954443" effort="176"/>
  </joint>
  <joint name="q3" type="revolute">  <!-- -170 to 170 deg, 100 deg/s -->
    <parent link="link_q2"/><child link="link_q3"/>
    <origin xyz="0 0 0.4"/><axis xyz="0 0 1"/>
    <limit lower="-2.9670597283903604" upper="2.9670597283903604" velocity="1.7453292519943295" effort="110"/>
  </joint>
  <joint name="q4" type="revolute">  <!-- -120 to 120 deg, 130 deg/s -->
    <parent link="link_q3"/><child link="link_q4"/>
    <origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-2.0943951023931953" upper="2.0943951023931953" velocity="2.2689280275926285" effort="110"/>
  </joint>
  <joint name="q5" type="revolute">  <!-- -170 to 170 deg, 140 deg/s -->
    <parent link="link_q4"/><child link="link_q5"/>
    <origin xyz="0 0 0.4"/><axis xyz="0 0 1"/>
    <limit lower="-2.9670597283903604" upper="2.9670597283903604" velocity="2.443460952792061" effort="110"/>
  </joint>
  <joint name="q6" type="revolute">  <!-- -120 to 120 deg, 180 deg/s -->
    <parent link="link_q5"/><child link="link_q6"/>
    <origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-2.0943951023931953" upper="2.0943951023931953" velocity="3.141592653589793" effort="40"/>
  </joint>
  <joint name="q7" type="revolute">  <!-- -175 to 175 deg, 180 deg/s -->
    <parent link="link_q6"/><child link="link_q7"/>
    <origin xyz="0 0 0.126"/><axis xyz="0 0 1"/>
    <limit lower="-3.0543261909900767" upper="3.0543261909900767" velocity="3.141592653589793" effort="40"/>
  </joint>
  <joint name="tool" type="fixed">
    <parent link="link_q7"/><child link="tool0"/><origin xyz="0 0 0"/>
  </joint>
</robot>
