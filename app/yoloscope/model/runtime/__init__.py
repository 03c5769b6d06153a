"""Running a graph: devices, the engine, the compiled cache and the guard."""
