(* Runs one motiond job for each rising edge of Execute. Call it on every scan.

   Have your Modbus client write Command to holding registers 0 to 49 in one request, and read
   Status from 100 to 153 in one request, every 10 to 100 ms.

   This file is syntax-checked with blark (TwinCAT's grammar), and no more than that: it has never
   been compiled or run on a PLC. The pointer that reads a REAL's bits is TwinCAT and CODESYS usage. *)
FUNCTION_BLOCK FB_MotiondJob
VAR_INPUT
    Execute : BOOL;
    Kind : UINT;                        (* 1 joints, 2 pose, 3 line, 4 program, 5 to 7 jog *)
    ProgramNumber : UINT;
    Prefer : UINT;                      (* 0 balanced, 1 time, 2 smooth, 3 energy *)
    Tool : UINT;
    Frame : UINT;
    LineSpeed : REAL;                   (* mm/s *)
    Target : ARRAY[0..11] OF REAL;      (* mm and degrees; a program's offset, a jog's steps *)
    Enable : BOOL;                      (* dropping it aborts the job *)
    Hold : BOOL;
    Reset : BOOL;                       (* acts on its rising edge; keep it set for a few requests *)
    Abort : BOOL;
    SpeedOverride : UINT := 100;        (* % *)
    LowWordFirst : BOOL;                (* as word_order in the cell file *)
    LinkTimeout : TIME := T#1S;
END_VAR
VAR_IN_OUT
    Command : ARRAY[0..49] OF WORD;
    Status : ARRAY[0..53] OF WORD;
END_VAR
VAR_OUTPUT
    Ready : BOOL;
    Busy : BOOL;
    Done : BOOL;
    CommandAborted : BOOL;
    Error : BOOL;
    ErrorID : UINT;                     (* a motiond error code *)
    Outputs : WORD;                     (* register 134 *)
END_VAR
VAR
    Start : BOOL;
    WasExecute : BOOL := TRUE;          (* an Execute that is set as the PLC starts is no edge *)
    GaveUp : BOOL;
    Silence : TON;
    NotTaken : TON;
    LastHeartbeat : WORD;
    Beat : UINT;
    Number : UINT;
    Value : REAL;
    Bits : POINTER TO DWORD;
    Address : INT;
    i : INT;
END_VAR

Beat := Beat MOD 32767 + 1;
Command[0] := UINT_TO_WORD(Beat);
Command[1] := BOOL_TO_WORD(Enable) OR SHL(BOOL_TO_WORD(Hold), 1)
    OR SHL(BOOL_TO_WORD(Reset), 2) OR SHL(BOOL_TO_WORD(Abort OR GaveUp), 3);
Command[2] := UINT_TO_WORD(SpeedOverride);

Silence(IN := Status[0] = LastHeartbeat, PT := LinkTimeout);
IF Status[0] <> LastHeartbeat AND (Status[1] < 2 OR Status[1] = 5) THEN
    GaveUp := FALSE;
END_IF
LastHeartbeat := Status[0];
Outputs := Status[34];
Ready := NOT Silence.Q AND NOT GaveUp AND Status[1] = 1 AND (Status[9] AND 16#0001) <> 0;

(* An outcome shows while Execute is set, and for one scan if it has already dropped. *)
Start := Execute AND NOT WasExecute;
WasExecute := Execute;
IF NOT Execute OR Start THEN
    Done := FALSE;
    CommandAborted := FALSE;
    Error := FALSE;
    ErrorID := 0;
END_IF

IF Start AND NOT Busy THEN
    IF Ready THEN
        Command[10] := UINT_TO_WORD(Kind);
        Command[11] := UINT_TO_WORD(ProgramNumber);
        Command[12] := UINT_TO_WORD(Prefer);
        Command[13] := UINT_TO_WORD(Tool);
        Command[14] := UINT_TO_WORD(Frame);
        Bits := ADR(Value);
        FOR i := 0 TO 12 DO
            IF i = 12 THEN
                Value := LineSpeed;
                Address := 16;
            ELSE
                Value := Target[i];
                Address := 20 + 2 * i;
            END_IF
            Command[Address + BOOL_TO_INT(LowWordFirst)] := DWORD_TO_WORD(SHR(Bits^, 16));
            Command[Address + BOOL_TO_INT(NOT LowWordFirst)] := DWORD_TO_WORD(Bits^ AND 16#FFFF);
        END_FOR
        (* A number that the status shows already would read as this job's answer. *)
        REPEAT
            Number := Number MOD 32767 + 1;
            Command[49] := UINT_TO_WORD(Number);
        UNTIL Command[49] <> Status[2] AND Command[49] <> Status[3] AND Command[49] <> Status[7]
        END_REPEAT
        Busy := TRUE;
    ELSE
        Error := TRUE;
        IF Silence.Q THEN
            ErrorID := 309;
        ELSIF Status[1] = 5 THEN
            ErrorID := WORD_TO_UINT(Status[5]);
        ELSE
            ErrorID := 300;
        END_IF
    END_IF
END_IF

NotTaken(IN := Busy AND Status[2] <> Command[49], PT := LinkTimeout);
IF Busy THEN
    IF Status[3] = Command[49] THEN
        Done := Status[4] = 1;
        CommandAborted := Status[4] = 3;
        Error := NOT (Done OR CommandAborted);
        ErrorID := SEL(Error, 0, WORD_TO_UINT(Status[5]));
    ELSIF Status[7] = Command[49] THEN
        Error := TRUE;
        ErrorID := 302;
    ELSIF Silence.Q OR NotTaken.Q THEN
        (* Writes may still get through, so the job is aborted until the status shows that none is open. *)
        GaveUp := TRUE;
        Error := TRUE;
        ErrorID := 309;
    END_IF
    Busy := NOT (Done OR CommandAborted OR Error);
END_IF

(* Between jobs the number is 0, which starts nothing and rearms the daemon after a fault or restart. *)
IF NOT Busy THEN
    Command[49] := 0;
END_IF
END_FUNCTION_BLOCK
