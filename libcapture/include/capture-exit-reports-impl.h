/* The command that libcapture runs for CAPTURE_REPORTS. The two sides may be of different versions, so it is
 * extended only by further arguments:
 *
 *   prof-trace --exit-reports TRACE LIST DIRECTORY NAMING
 *
 * LIST is the variable's value, and DIRECTORY the base of its relative paths. Internal. */
#ifndef CAPTURE_EXIT_REPORTS_IMPL_H
#define CAPTURE_EXIT_REPORTS_IMPL_H

#define CAPTURE_EXIT_REPORTS_OPTION "--exit-reports"

/* The values of NAMING: whether the name of TRACE has a pid to distinguish it from other processes' traces.
 */
#define CAPTURE_EXIT_REPORTS_PLAIN "plain"
#define CAPTURE_EXIT_REPORTS_WITH_PID "pid"

#endif /* CAPTURE_EXIT_REPORTS_IMPL_H */
