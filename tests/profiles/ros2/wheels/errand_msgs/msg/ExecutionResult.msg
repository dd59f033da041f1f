int32 SUCCESS=0
int32 PLANNING_FAILURE=2
int32 status
string message
