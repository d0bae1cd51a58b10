/* Routes, as in collector/api/route-list.h. */
