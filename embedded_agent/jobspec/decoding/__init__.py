"""From the syntax tree of a job file to the API's form of the job."""
