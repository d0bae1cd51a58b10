/* Routes, as in collector/api/route-list.h. */
API_ROUTE(slow_nodes_route)
