"""Two daemons on a bad day: a seeded schedule of faults, a world to inflict them on, and a checker.

schedule → world, fleet, backlogs, faults → recorder → record → history → rules
"""
