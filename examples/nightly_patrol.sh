#!/bin/sh
# Undock, drive a route that ends facing the dock, and dock again. From cron, for example:
#
#   0 2 * * *  UNDOCK=undock.sh DOCK=dock.sh nightly_patrol.sh patrol.route robot.toml ~/patrols
#
# It exits with 0 only if the robot is back on its dock.
set -eu
route=${1:?usage: nightly_patrol.sh ROUTE ROBOT_FILE LOG_FOLDER} robot=${2:?} logs=${3:?}
: "${UNDOCK:?set UNDOCK to the command that undocks the robot}" "${DOCK:?set DOCK to the command that docks it}"
limit_s=${LIMIT_S:-1800}

mkdir -p "$logs"
exec 9>"$logs/.lock"
flock -n 9 || { echo "The last patrol is still running." >&2; exit 1; }
if [ -n "${KEEP_DAYS:-}" ]; then
    find "$logs" -mindepth 1 -maxdepth 1 -type d -name '????-??-??_??-??-??_repeat' -mtime "+$KEEP_DAYS" \
        -exec rm -r {} +
fi

sh -c "$UNDOCK"
# The outer limit also ends a process that has hung. Without --foreground, Ctrl-C would not reach retrail.
if timeout --foreground --kill-after 10 "$((limit_s + 120))" \
    retrail repeat "$route" --robot "$robot" --log "$logs" --timeout "$limit_s" --blocked 300 --json
then
    sh -c "$DOCK"
else
    echo "The patrol did not arrive, and the robot stands where it stopped. See $logs." >&2
    exit 1
fi
