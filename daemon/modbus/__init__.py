"""The PLC interface: the register map, the handshake, and the TCP and RTU servers."""
