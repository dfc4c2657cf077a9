"""The service: cell file, jobs, Modbus, HTTP, streamer, run log, replay and command line."""
