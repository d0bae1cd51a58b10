/* Routes, as in collector/api/route-list.h. */
API_ROUTE(report_route)
