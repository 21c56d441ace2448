"""The wheel's other jobs: the doctor's self-test, and the profile for `ontos-dq init`."""
