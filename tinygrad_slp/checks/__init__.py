"""What notices a program going wrong. No check changes a result."""
