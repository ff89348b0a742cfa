# For pull request 7 of a primary named with 253 times "p", in the workspace "default".
planObject: pppppppppppppppppppppppp-bc94c957f18ef836-pr-7
