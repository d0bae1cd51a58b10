/*
 * Every kind of finding: its name in code, its name for users, and its detector. They run in this
 * order, and each can see the findings of those before it. The file is read once for each use of
 * the list.
 */
FINDING(MPI_ERROR, "mpi_error", detect_mpi_errors)
FINDING(INTERFERENCE, "interference", detect_interference)
FINDING(CPU_SHARED, "cpu_shared", detect_cpu_shared)
FINDING(THROTTLED, "throttled", detect_throttled)
FINDING(IO_BOUND, "io_bound", detect_io_bound)
FINDING(MEMORY_PRESSURE, "memory_pressure", detect_memory_pressure)
FINDING(MEMORY_GROWTH, "memory_growth", detect_memory_growth)
FINDING(NETWORK, "network", detect_network)
FINDING(IMBALANCE, "imbalance", detect_imbalance)
FINDING(IDLE_CORES, "idle_cores", detect_idle_cores)
FINDING(HANG, "hang", detect_hang)
FINDING(CRASH, "crash", detect_crash)
