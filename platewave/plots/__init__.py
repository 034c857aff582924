"""What there is to look at: each job's figures, and files for ParaView."""
