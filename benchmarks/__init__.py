"""Each benchmark prints its figure beside a floor or a peer from the same run."""
