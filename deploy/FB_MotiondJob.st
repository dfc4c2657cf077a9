(* Runs one motiond job for each rising edge of Execute.

   Have your Modbus client write Command to holding registers 0 to 49 in one request, and read
   Status from 100 to 153 in one request, every 10 to 100 ms. For BufferMode, DryRun,
   RecoveryMove and SafeMove, also read MoreStatus from 154 to 199 in one request.
   For ToolSpeed, also read SpeedStatus from 200 to 201 in one request.

   Any number of instances may share the two arrays. Call each once on every scan, all from one task.
   Each follows one job at a time, and of their Enable, Hold, Abort and SpeedOverride the strictest counts.

   This is plain IEC 61131-3. It has run against a daemon when compiled by matiec, but never on a PLC. *)
FUNCTION_BLOCK FB_MotiondJob
VAR_INPUT
    Execute : BOOL;
    Kind : UINT;                        (* 1 joints, 2 pose, 3 line, 4 program, 5 to 7 jog, 8 and 9 free,
                                           10 back out, 11 resume *)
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
    Inputs : WORD;                      (* register 3; a bit is on if any instance sets it *)
    WatchOutputs : WORD;                (* the bits of Outputs that read as on while the daemon is silent *)
    LowWordFirst : BOOL;                (* as word_order in the cell file *)
    LinkTimeout : TIME := T#1S;
    BufferMode : UINT;                  (* if a job is open: 0 error 302, 1 buffered, 2 aborting *)
    Slot : UINT;                        (* from 1, for a program's moves that name a grid *)
    DryRun : BOOL;                      (* plan and verify, and do not move *)
    MoreStatus : ARRAY[0..45] OF WORD;  (* registers 154 to 199; BufferMode and DryRun need them *)
    SpeedStatus : ARRAY[0..1] OF WORD;  (* registers 200 and 201 *)
END_VAR
VAR_IN_OUT
    Command : ARRAY[0..49] OF WORD;
    Status : ARRAY[0..53] OF WORD;
END_VAR
VAR_OUTPUT
    Ready : BOOL;                       (* an edge of Execute would start a job *)
    Busy : BOOL;
    Done : BOOL;
    CommandAborted : BOOL;
    Error : BOOL;
    ErrorID : UINT;                     (* a motiond error code *)
    Outputs : WORD;                     (* register 134 *)
    MoveNumber : UINT;                  (* of the move that runs, or that the robot waits to begin *)
    WaitingFor : WORD;                  (* the bits of Inputs that the robot brakes or stands for *)
    TurnNumber : UINT;                  (* which of its program's turns this instance's last job took, from 1 *)
    Active : BOOL;                      (* this instance's job has the robot *)
    Checked : BOOL;                     (* the dry run has passed; Done never shows for one *)
    Duration : REAL;                    (* s, as this instance's last dry run planned it *)
    RecoveryMove : UINT;                (* the move that a stopped job stands in, for kinds 10 and 11 *)
    SafeMove : UINT;                    (* the move that kind 10 would go back to *)
    ToolSpeed : REAL;                   (* mm/s, for a dispenser to follow; 0 while the daemon is silent *)
END_VAR
VAR
    WasCalled : BOOL;
    WasExecute : BOOL := TRUE;          (* an Execute that is set as the PLC starts is no edge *)
    Start : BOOL;
    LastBeat : WORD;                    (* Command[0] as this instance left it *)
    LastHeartbeat : WORD;
    Heard : BOOL;                       (* Status comes from the daemon, and is no retained copy *)
    Silence : TON;
    NotTaken : TON;
    Obstacle : UINT;                    (* why no job can start, or 0 *)
    HasHistory : BOOL;                  (* MoreStatus is connected *)
    OpenJobs : UINT;                    (* these four are Command[48], taken apart *)
    Tickets : UINT;
    Served : UINT;
    Exclusive : BOOL;
    Block : ARRAY[9..43] OF WORD;       (* this instance's job, until it is its turn to send *)
    Number : WORD;                      (* of that job *)
    Ticket : UINT;                      (* its place in the line *)
    InLine : BOOL;                      (* until the daemon has answered the number *)
    Sent : BOOL;
    IsDryRun : BOOL;
    Clear : BOOL;                       (* register 1 allows motion *)
    WasClear : BOOL;
    Shown : BOOL;                       (* the status has the number *)
    Outcome : WORD;
    Code : WORD;
    Waited : INT;                       (* scans *)
    Stopping : BOOL;
    GaveUp : BOOL;
    EdgeLost : BOOL;
    Orders : WORD;
    Value : REAL;
    Exponent : UDINT;
    Bits : DWORD;
    Address : INT;
    i : INT;
END_VAR

(* The instances agree through five words of Command that the daemon ignores:
   44  the inputs gathered in this scan
   45  the orders gathered in this scan: register 1's bits with enable inverted, and 16#0100 for Busy
   46  the lowest override gathered in this scan
   47  the last sequence number given out
   48  four bits each for the open jobs, the tickets given out and those served, and 16#1000 if no job
       may join the open one. Command holds one job, so instances send in the order of their tickets.
   An instance that finds the heartbeat as it left it is the first of a new scan. *)
IF Command[0] = LastBeat THEN
    Command[0] := UINT_TO_WORD(WORD_TO_UINT(Command[0]) MOD 32767 + 1);
    IF WasCalled THEN
        Command[1] := (Command[45] XOR 16#0001) AND 16#000F;
        Command[2] := Command[46];
        Command[3] := Command[44];
    END_IF;
    IF (Command[45] AND 16#0100) = 0 THEN
        Command[48] := 0;
        Command[49] := 0;
    END_IF;
    Command[44] := 0;
    Command[45] := 0;
    Command[46] := 16#FFFF;
END_IF;
LastBeat := Command[0];
OpenJobs := WORD_TO_UINT(Command[48] AND 16#000F);
Tickets := WORD_TO_UINT(SHR(Command[48], 4) AND 16#000F);
Served := WORD_TO_UINT(SHR(Command[48], 8) AND 16#000F);
Exclusive := (Command[48] AND 16#1000) <> 0;
Clear := (Command[1] AND 16#0009) = 16#0001;
IF NOT WasCalled THEN                   (* retained inputs are old *)
    Command[3] := 0;
    Command[44] := 0;
END_IF;
Command[44] := Command[44] OR Inputs;
Command[3] := Command[3] OR Inputs;

IF WasCalled AND Status[0] <> LastHeartbeat THEN
    Heard := TRUE;
    IF Status[1] = 0 OR Status[1] = 1 OR Status[1] = 5 THEN
        GaveUp := FALSE;
    END_IF;
END_IF;
Silence(IN := Status[0] = LastHeartbeat, PT := LinkTimeout);
LastHeartbeat := Status[0];
WasCalled := TRUE;
Outputs := Status[34];
MoveNumber := WORD_TO_UINT(Status[35]);
WaitingFor := Status[36];
RecoveryMove := WORD_TO_UINT(MoreStatus[0]);
SafeMove := WORD_TO_UINT(MoreStatus[1]);
HasHistory := MoreStatus[5] <> 0 OR MoreStatus[6] <> 0;     (* it has room, or else a job *)

IF Silence.Q OR NOT Heard THEN
    Outputs := Outputs OR WatchOutputs;
    Obstacle := 309;
ELSIF BufferMode > 2 OR ((BufferMode <> 0 OR DryRun) AND NOT HasHistory) THEN
    Obstacle := 100;
ELSIF Status[1] = 5 THEN
    Obstacle := WORD_TO_UINT(Status[5]);
ELSIF NOT Enable AND NOT DryRun THEN
    Obstacle := 301;
ELSIF Abort AND NOT DryRun THEN
    Obstacle := 305;
ELSIF OpenJobs > 0 AND (BufferMode = 0 OR DryRun OR Exclusive OR OpenJobs >= 10) THEN
    Obstacle := 302;
ELSIF GaveUp OR Status[1] = 0 OR (Status[9] AND 16#0001) = 0 THEN
    Obstacle := 300;
ELSIF Status[1] <> 1 AND (BufferMode = 0 OR DryRun) THEN
    Obstacle := 300;
ELSE
    Obstacle := 0;
END_IF;

(* An outcome shows while Execute is set, and for one scan if it has already dropped. *)
Start := Execute AND NOT WasExecute;
WasExecute := Execute;
IF NOT Execute OR Start THEN
    Done := FALSE;
    Checked := FALSE;
    CommandAborted := FALSE;
    Error := FALSE;
    ErrorID := 0;
END_IF;

IF Start AND Busy THEN
    EdgeLost := TRUE;
ELSIF Start AND Obstacle <> 0 THEN
    Error := TRUE;
    ErrorID := Obstacle;
ELSIF Start THEN
    Block[9] := 0;
    IF OpenJobs > 0 THEN
        Block[9] := Command[47];        (* the daemon drops a buffered job if the one before it has failed *)
    END_IF;
    Block[10] := UINT_TO_WORD(Kind);
    Block[11] := UINT_TO_WORD(ProgramNumber);
    Block[12] := UINT_TO_WORD(Prefer);
    Block[13] := UINT_TO_WORD(Tool);
    Block[14] := UINT_TO_WORD(Frame);
    Block[15] := 0;
    IF NOT DryRun THEN
        Block[15] := UINT_TO_WORD(BufferMode);
    END_IF;
    Block[18] := UINT_TO_WORD(Slot);
    Block[19] := BOOL_TO_WORD(DryRun);
    FOR i := 0 TO 12 DO
        IF i = 12 THEN
            Value := LineSpeed;
            Address := 16;
        ELSE
            Value := Target[i];
            Address := 20 + 2 * i;
        END_IF;
        (* The standard has no portable way to read a REAL's bits. Halving and doubling are exact. *)
        Bits := 0;
        IF Value < 0.0 THEN
            Bits := 16#80000000;
            Value := -Value;
        END_IF;
        IF NOT (Value <= 3.4E38) THEN
            Bits := 16#7FC00000;        (* not a number, which the daemon refuses *)
        ELSIF Value >= 1.2E-38 THEN
            Exponent := 127;
            WHILE Value >= 2.0 DO
                Value := Value / 2.0;
                Exponent := Exponent + 1;
            END_WHILE;
            WHILE Value < 1.0 DO
                Value := Value * 2.0;
                Exponent := Exponent - 1;
            END_WHILE;
            Bits := Bits OR UDINT_TO_DWORD(Exponent * 8388608 + REAL_TO_UDINT((Value - 1.0) * 8388608.0));
        END_IF;
        Block[Address + BOOL_TO_INT(LowWordFirst)] := DWORD_TO_WORD(SHR(Bits, 16));
        Block[Address + BOOL_TO_INT(NOT LowWordFirst)] := DWORD_TO_WORD(Bits AND 16#FFFF);
    END_FOR;

    IF Command[47] = 0 THEN
        Command[47] := Status[2];
    END_IF;
    (* A number that the status shows already would read as this job's answer. *)
    REPEAT
        Command[47] := UINT_TO_WORD(WORD_TO_UINT(Command[47]) MOD 32767 + 1);
        Shown := Command[47] = Status[2] OR Command[47] = Status[3] OR Command[47] = Status[7];
        FOR i := 0 TO 9 DO
            Shown := Shown OR Command[47] = MoreStatus[6 + 4 * i];
        END_FOR;
    UNTIL NOT Shown
    END_REPEAT;
    Number := Command[47];

    Ticket := Tickets;
    Tickets := (Tickets + 1) MOD 16;
    OpenJobs := OpenJobs + 1;
    Exclusive := DryRun OR NOT HasHistory;      (* a later job would hide this one's answer *)
    Busy := TRUE;
    InLine := TRUE;
    IsDryRun := DryRun;
    WasClear := FALSE;
    TurnNumber := 0;
    Duration := 0.0;
    Waited := 0;
END_IF;

(* A stop that lasts one scan could fall between two requests, so it is kept until the job ends. *)
IF Busy AND NOT IsDryRun THEN
    Stopping := Stopping OR Abort OR NOT Enable OR (WasClear AND NOT Clear);
    WasClear := WasClear OR Clear;
END_IF;

(* An Enable that rose with Execute reaches register 1 a scan later, so the number waits for it. *)
IF Busy AND NOT Sent THEN
    IF NOT (Clear OR IsDryRun OR Stopping) AND Waited < 2 THEN
        Waited := Waited + 1;
    ELSIF Ticket <> Served THEN
        Stopping := Stopping OR NOT Clear;
    ELSIF Stopping OR Status[1] = 5 THEN
        CommandAborted := TRUE;
    ELSIF Clear OR IsDryRun THEN
        FOR i := 9 TO 43 DO
            Command[i] := Block[i];
        END_FOR;
        Command[49] := Number;
        Sent := TRUE;
    ELSIF (Command[1] AND 16#0001) = 0 THEN
        ErrorID := 301;
    ELSE
        ErrorID := 305;
    END_IF;
END_IF;

(* Find the job in the history, or without that in registers 102 to 105. *)
Shown := FALSE;
Outcome := 0;
IF Sent AND HasHistory THEN
    FOR i := 0 TO 9 DO
        IF MoreStatus[6 + 4 * i] = Number AND NOT Shown THEN
            Shown := TRUE;
            Outcome := MoreStatus[7 + 4 * i];
            Code := MoreStatus[8 + 4 * i];
            TurnNumber := WORD_TO_UINT(MoreStatus[9 + 4 * i]);
        END_IF;
    END_FOR;
ELSIF Sent THEN
    Shown := Status[2] = Number;
    IF Shown THEN
        TurnNumber := WORD_TO_UINT(Status[37]);
    END_IF;
    IF Status[3] = Number THEN
        Outcome := Status[4];
        Code := Status[5];
    END_IF;
END_IF;

NotTaken(IN := Sent AND NOT Shown, PT := LinkTimeout);
IF (Outcome = 1 OR Outcome = 6) AND EdgeLost THEN
    ErrorID := 302;                     (* Done would be taken for the job that was never sent *)
ELSIF Outcome = 1 THEN
    Done := TRUE;
ELSIF Outcome = 3 THEN
    CommandAborted := TRUE;
ELSIF Outcome = 6 THEN
    Checked := TRUE;
ELSIF Outcome <> 0 THEN
    Error := TRUE;
    ErrorID := WORD_TO_UINT(Code);
ELSIF Sent AND Status[7] = Number THEN
    ErrorID := 302;
ELSIF Sent AND (Silence.Q OR NotTaken.Q) THEN
    (* Writes may still get through, so the job is aborted until the status shows that none is open. *)
    GaveUp := TRUE;
    ErrorID := 309;
END_IF;
Error := Error OR ErrorID <> 0;

(* The two floats that the block reads, of which neither is ever negative. *)
FOR i := 0 TO 1 DO
    IF i = 0 THEN
        Bits := SHL(WORD_TO_DWORD(SpeedStatus[BOOL_TO_INT(LowWordFirst)]), 16)
            OR WORD_TO_DWORD(SpeedStatus[BOOL_TO_INT(NOT LowWordFirst)]);
    ELSE
        Bits := SHL(WORD_TO_DWORD(MoreStatus[2 + BOOL_TO_INT(LowWordFirst)]), 16)
            OR WORD_TO_DWORD(MoreStatus[2 + BOOL_TO_INT(NOT LowWordFirst)]);
    END_IF;
    Value := 0.0;
    IF Bits <> 0 AND (i = 0 OR Outcome = 6) THEN
        Value := 1.0 + UDINT_TO_REAL(DWORD_TO_UDINT(Bits AND 16#007FFFFF)) / 8388608.0;
        Exponent := DWORD_TO_UDINT(SHR(Bits, 23) AND 16#000000FF);
        WHILE Exponent > 127 DO
            Value := Value * 2.0;
            Exponent := Exponent - 1;
        END_WHILE;
        WHILE Exponent < 127 DO
            Value := Value / 2.0;
            Exponent := Exponent + 1;
        END_WHILE;
    END_IF;
    IF i = 0 AND (Silence.Q OR NOT Heard) THEN
        ToolSpeed := 0.0;
    ELSIF i = 0 THEN
        ToolSpeed := Value;
    ELSIF Outcome = 6 AND Checked THEN
        Duration := Value;
    END_IF;
END_FOR;

IF Busy AND (Done OR Checked OR CommandAborted OR Error) THEN
    Busy := FALSE;
    Sent := FALSE;
    Stopping := FALSE;
    EdgeLost := FALSE;
    OpenJobs := MAX(OpenJobs, 1) - 1;
END_IF;
IF InLine AND (Shown OR NOT Busy) THEN
    InLine := FALSE;
    Served := (Served + 1) MOD 16;
END_IF;
Active := Sent AND Shown AND NOT IsDryRun AND (MoreStatus[4] = Number OR NOT HasHistory);

(* Between jobs the number is 0, which starts nothing and rearms the daemon after a fault or restart. *)
IF OpenJobs = 0 THEN
    Command[48] := 0;
    Command[49] := 0;
ELSE
    Command[48] := UINT_TO_WORD(OpenJobs + 16 * Tickets + 256 * Served) OR SHL(BOOL_TO_WORD(Exclusive), 12);
END_IF;

(* A stop, a hold or a lower override goes out at once. Its release waits for every instance to have its say. *)
Orders := BOOL_TO_WORD(NOT Enable) OR SHL(BOOL_TO_WORD(Hold), 1) OR SHL(BOOL_TO_WORD(Reset), 2)
    OR SHL(BOOL_TO_WORD(Abort OR GaveUp OR (Stopping AND (Command[1] AND 16#0001) <> 0)), 3);
Command[45] := Command[45] OR Orders OR SHL(BOOL_TO_WORD(Busy), 8);
Command[46] := UINT_TO_WORD(MIN(WORD_TO_UINT(Command[46]), SpeedOverride));
Command[1] := ((Command[1] XOR 16#0001) OR Orders) XOR 16#0001;
Command[2] := UINT_TO_WORD(MIN(WORD_TO_UINT(Command[2]), SpeedOverride));

Ready := Obstacle = 0 AND NOT Busy AND (DryRun OR (Command[1] AND 16#0009) = 16#0001);
END_FUNCTION_BLOCK
