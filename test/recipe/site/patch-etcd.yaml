# Shows that the site's patches reach a control node when it joins and when it is upgraded.
metadata:
  labels: { example.com/patched: "true" }
