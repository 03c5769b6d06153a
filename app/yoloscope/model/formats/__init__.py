"""Model files and their side files, read into an OpenVINO graph and hints."""
