/* The page and the frame of report.html, as web/build.js made them. */
#pragma once

/* One document, and the Content-Security-Policy to serve it with. */
extern const char web_page[];
extern const char web_page_policy[];

/* report.html is the head, then JSON in which every '<' is written as \u003c, then the tail. */
extern const char web_report_head[];
extern const char web_report_tail[];
