"""The flags that several verbs share, and what they switch on."""
